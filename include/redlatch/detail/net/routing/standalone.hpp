#pragma once

#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/routing/router.hpp>
#include <redlatch/detail/net/server_links.hpp>

namespace redlatch::detail::net {

/// One server at a fixed address.
class standalone final : public router {
 public:
  standalone(connection_settings settings, const endpoint& server)
      : settings_{own(std::move(settings))}, node_{settings_, server} {}

  void submit(request& batch) override { node_.submit({&batch}); }

  void prepare(poll_set& polls) override { node_.prepare(polls); }

  void advance(const poll_set& polls, progress& results) override {
    node_.advance(polls, true, done_, results.notices);
    report(done_, results);
  }

  void subscribe(const std::string& channel, int /*slot*/) override {
    node_.channels.subscribe(channel);
  }

  void unsubscribe(const std::string& channel) override { node_.channels.unsubscribe(channel); }

 private:
  connection_settings settings_;
  server_links node_;
  std::vector<job> done_;
};

}  // namespace redlatch::detail::net
