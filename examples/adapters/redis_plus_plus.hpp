#pragma once

#include <sw/redis++/redis++.h>

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hiredis_reply.hpp"

/// A `redlatch::blocking_connection` over one connection of redis-plus-plus. Its timeouts are set
/// once, so it may overrun a deadline; the client does not wait for that.
class redis_plus_plus {
 public:
  explicit redis_plus_plus(sw::redis::ConnectionOptions options) : options_{std::move(options)} {}

  redis_plus_plus(std::string host, int port) {
    options_.host = std::move(host);
    options_.port = port;
    options_.connect_timeout = options_.socket_timeout = std::chrono::seconds{2};
  }

  [[nodiscard]] std::string address() const {
    return options_.host + ':' + std::to_string(options_.port);
  }

  std::vector<redlatch::reply> run(std::span<const redlatch::command> commands,
                                   redlatch::clock::time_point /*deadline*/) {
    std::vector<redlatch::reply> replies;
    auto outcome = redlatch::reply_type::not_sent;
    try {
      sw::redis::Connection& link = link_ ? *link_ : link_.emplace(options_);
      outcome = redlatch::reply_type::unknown;
      for (const redlatch::command& words : commands) {
        sw::redis::CmdArgs arguments;
        arguments << std::make_pair(words.begin(), words.end());
        link.send(arguments);
      }
      while (replies.size() < commands.size()) {
        replies.push_back(to_reply(*link.recv(/*handle_error_reply=*/false)));
      }
    } catch (const sw::redis::Error& failure) {
      link_.reset();
      replies.resize(commands.size(), {.type = outcome, .text = failure.what()});
    }
    return replies;
  }

 private:
  sw::redis::ConnectionOptions options_;
  std::optional<sw::redis::Connection> link_;
};
