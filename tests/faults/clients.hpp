#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <redlatch/client.hpp>

// Making a client compiles the whole engine, so that is done in one place.

namespace redlatch::faults {

/// A connection that hands each command to a function, which may pass it on, change it or lose it.
struct relay {
  std::function<reply(const command&)> answer;

  [[nodiscard]] std::vector<reply> run(std::span<const command> commands,
                                       clock::time_point /*deadline*/) const {
    std::vector<reply> replies;
    for (const command& each : commands) {
      replies.push_back(answer(each));
    }
    return replies;
  }
};

client open_client(const std::string& url, const client_options& options = {});

/// One relay is one server, and several are Redlock.
basic_client<relay> open_client(std::vector<relay> nodes, const client_options& options = {});

}  // namespace redlatch::faults
