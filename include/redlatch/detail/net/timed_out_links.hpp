#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <list>
#include <map>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/pipeline.hpp>

namespace redlatch::detail::net {

/// Connections that timed out with an acquire on its way. If that acquire arrives after its
/// release, which took a new connection, the lock stays taken with no holder. So the old connection
/// stays open and gets a copy of the release: on one connection nothing overtakes.
class timed_out_links {
 public:
  [[nodiscard]] bool empty() const noexcept { return links_.empty(); }

  void add(connection_settings& settings, const endpoint& server, timed_out_connection timed_out,
           clock::time_point now) {
    if (links_.size() == max_links) {
      links_.pop_front();
    }
    links_.emplace_back(settings, server, std::move(timed_out), now + lifetime);
  }

  /// Sends a release on each connection that has not had it yet. Nobody gets the replies.
  void repeat(const job& work) {
    const request& release = *work.batch;
    for (link& each : links_) {
      if (!each.takes_copies || each.copies.size() >= max_copies) {
        continue;
      }
      // A transaction's commands do not show its token, so equal ones may be other releases.
      if (release.follow_up || !each.copies.contains(release.commands)) {
        request& copy = each.copies.emplace(release.commands, release)->second;
        copy.deadline = each.give_up_at;
        each.requests.submit({&copy, work.asking});
      }
    }
  }

  void prepare(poll_set& polls) {
    for (link& each : links_) {
      each.requests.prepare(polls, false);
      polls.wake_by(each.close_at());
      polls.busy = polls.busy || !each.requests.idle();
    }
  }

  void advance(const poll_set& polls) {
    links_.remove_if([&polls](link& each) {
      std::vector<job> answered;
      each.requests.advance(polls, false, answered);
      // The answer to a copy comes after those that the connection owed.
      if (!each.requests.awaits_replies() || !answered.empty()) {
        // A release that is open now may have overtaken the acquire. It ends within this time.
        each.needed_until =
            std::min(each.needed_until, polls.now + each.requests.link().settings().io_timeout);
      }
      each.takes_copies = polls.now < each.needed_until;
      return !each.requests.link().up() || polls.now >= each.close_at();
    });
  }

 private:
  static constexpr std::chrono::seconds lifetime{60};
  static constexpr std::size_t max_links = 4;
  static constexpr std::size_t max_copies = 4096;

  struct link {
    link(connection_settings& settings, const endpoint& server, timed_out_connection timed_out,
         clock::time_point limit)
        : requests{settings, server, std::move(timed_out)},
          give_up_at{limit},
          needed_until{limit} {}

    [[nodiscard]] clock::time_point close_at() const noexcept {
      return requests.idle() ? needed_until : give_up_at;
    }

    std::multimap<std::vector<command>, request> copies;
    pipeline requests;
    clock::time_point give_up_at;
    clock::time_point needed_until;
    bool takes_copies = true;
  };

  std::list<link> links_;
};

}  // namespace redlatch::detail::net
