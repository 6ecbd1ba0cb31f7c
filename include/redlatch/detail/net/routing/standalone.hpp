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
      : router{std::move(settings)}, node_{settings_, server} {}

  void subscribe(const std::string& channel, int /*slot*/) override {
    node_.channels.subscribe(channel);
  }

  void unsubscribe(const std::string& channel) override { node_.channels.unsubscribe(channel); }

 private:
  void route(const job& work) override { node_.submit(work); }

  void prepare_links(poll_set& polls) override { node_.prepare(polls); }

  void advance_links(const poll_set& polls, std::vector<notice>& notices) override {
    node_.advance(polls, true, done_, notices);
  }

  server_links node_;
};

}  // namespace redlatch::detail::net
