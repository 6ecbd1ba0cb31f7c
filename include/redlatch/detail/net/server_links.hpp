#pragma once

#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/pipeline.hpp>
#include <redlatch/detail/net/subscriber.hpp>

namespace redlatch::detail::net {

/// One data server: a link for requests and one for subscriptions.
class server_links {
 public:
  server_links(connection_settings& settings, const endpoint& server)
      : requests{settings, server}, channels{settings, server} {}

  [[nodiscard]] const endpoint& server() const noexcept { return requests.link().server(); }
  [[nodiscard]] bool in_use() const noexcept { return !requests.idle() || channels.wanted(); }

  void prepare(poll_set& polls, bool may_connect = true, bool may_write = true) {
    requests.prepare(polls, may_connect, may_write);
    channels.prepare(polls, may_connect);
  }

  /// Returns whether either link went down.
  bool advance(const poll_set& polls, bool may_connect, std::vector<job>& done,
               std::vector<notice>& notices) {
    const link_change change = requests.advance(polls, may_connect, done);
    if (change == link_change::up) {
      in_outage_ = false;
      notices.push_back({notice_type::connected, server().name(), {}});
    } else if (went_down(change)) {
      report_outage(requests.link().last_failure().text, notices);
    }
    return went_down(channels.advance(polls, may_connect, notices)) || went_down(change);
  }

  /// Reports each outage once.
  void report_outage(const std::string& cause, std::vector<notice>& notices) {
    if (!std::exchange(in_outage_, true)) {
      notices.push_back({notice_type::disconnected, server().name(), cause});
    }
  }

  pipeline requests;
  subscriber channels;

 private:
  bool in_outage_ = false;
};

}  // namespace redlatch::detail::net
