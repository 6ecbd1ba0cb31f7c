#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/pipeline.hpp>
#include <redlatch/detail/net/stalled_links.hpp>
#include <redlatch/detail/net/subscriber.hpp>

namespace redlatch::detail::net {

/// One data server: a link for requests and one for subscriptions.
class server_links {
 public:
  server_links(connection_settings& settings, const endpoint& server)
      : requests{settings, server, true}, channels{settings, server}, settings_{&settings} {}

  [[nodiscard]] const endpoint& server() const noexcept { return requests.link().server(); }
  [[nodiscard]] bool in_use() const noexcept { return !requests.idle() || channels.wanted(); }

  void submit(const job& work) {
    // If the copy ran first, the release itself would find no key and report a lost lock. So the
    // copy waits for the release to end, unless that has no connection.
    if (work.batch->removes_late_token && !requests.link().up()) {
      stalled_.repeat(work);
    }
    requests.submit(work);
  }

  void prepare(poll_set& polls, bool may_connect = true, bool may_write = true) {
    requests.prepare(polls, may_connect, may_write);
    stalled_.prepare(polls);
    channels.prepare(polls, may_connect);
  }

  /// Returns whether either link went down.
  bool advance(const poll_set& polls, bool may_connect, std::vector<job>& done,
               std::vector<notice>& notices) {
    std::size_t first_new = done.size();
    const link_change change = requests.advance(polls, may_connect, done);
    if (change == link_change::up) {
      in_outage_ = false;
      notices.push_back({notice_type::connected, server().name(), {}});
    } else if (went_down(change)) {
      report_outage(requests.link().last_failure().text, notices);
      if (stalled_connection stalled = requests.take_stalled(); stalled.open) {
        stalled_.add(*settings_, server(), std::move(stalled), polls.now);
      }
    }
    for (; !stalled_.empty() && first_new < done.size(); ++first_new) {
      if (done[first_new].batch->removes_late_token) {
        stalled_.repeat(done[first_new]);
      }
    }
    stalled_.advance(polls);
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
  connection_settings* settings_;
  stalled_links stalled_;
  bool in_outage_ = false;
};

}  // namespace redlatch::detail::net
