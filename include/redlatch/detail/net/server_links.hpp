#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/pipeline.hpp>
#include <redlatch/detail/net/subscriber.hpp>
#include <redlatch/detail/net/timed_out_links.hpp>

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
      timed_out_.repeat(work);
    }
    requests.submit(work);
  }

  void prepare(poll_set& polls, bool may_connect = true, bool may_write = true) {
    requests.prepare(polls, may_connect, may_write);
    timed_out_.prepare(polls);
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
      if (timed_out_connection timed_out = requests.take_timed_out(); timed_out.open) {
        timed_out_.add(*settings_, server(), std::move(timed_out), polls.now);
      }
    }
    for (; !timed_out_.empty() && first_new < done.size(); ++first_new) {
      if (done[first_new].batch->removes_late_token) {
        timed_out_.repeat(done[first_new]);
      }
    }
    timed_out_.advance(polls);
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
  timed_out_links timed_out_;
  bool in_outage_ = false;
};

}  // namespace redlatch::detail::net
