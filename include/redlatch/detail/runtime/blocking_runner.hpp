#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/net/reply_times.hpp>
#include <redlatch/detail/net/shared_wait.hpp>

namespace redlatch::detail {

/// Runs requests on a user's blocking connection, many in one call of it.
class blocking_runner {
 public:
  explicit blocking_runner(blocking_link& connection) : connection_{connection} {}

  /// False for a transaction that has too little time left for its two round trips.
  [[nodiscard]] bool can_finish(const request& asked) {
    return !times_.cannot_finish(asked, clock::now());
  }

  /// Fills in their replies. Only the last may have a follow-up.
  void run_together(std::span<request* const> requests) {
    times_.on_reads_written(clock::now());
    run_commands(requests);
    request& last = *requests.back();
    if (last.follow_up && std::ranges::all_of(last.replies, &reply::answered)) {
      times_.on_reads_answered(clock::now());
      for (reply& each : run(last.follow_up(last.replies), limit_for(last))) {
        last.replies.push_back(std::move(each));
      }
    }
  }

 private:
  // A connection closes when its time is up, so a request that has little left must not set that.
  [[nodiscard]] clock::time_point limit_for(const request& asked) const {
    return std::max(asked.deadline, clock::now() + times_.longest_silence(asked));
  }

  // Those that end in a `WAIT` share one, which follows the last of them.
  void run_commands(std::span<request* const> requests) {
    auto deadline = clock::time_point::max();
    for (const request* each : requests) {
      deadline = std::min(deadline, limit_for(*each));
    }
    std::vector<command> commands;
    std::vector<bool> shares_wait;
    net::shared_wait wait;
    std::ptrdiff_t wait_at = 0;
    for (const request* each : requests) {
      const bool shares = wait.take_over(each->commands, deadline);
      shares_wait.push_back(shares);
      commands.insert(commands.end(), each->commands.begin(),
                      each->commands.end() - (shares ? 1 : 0));
      wait_at = shares ? std::ssize(commands) : wait_at;
    }
    const bool waits = wait.due();
    if (waits) {
      commands.insert(commands.begin() + wait_at, wait.start(clock::now()));
    }
    std::vector<reply> replies = run(commands, deadline);
    const reply count = waits ? take_out_count(replies, wait_at) : reply{};
    auto next = std::make_move_iterator(replies.begin());
    for (std::size_t index = 0; index < requests.size(); ++index) {
      request& each = *requests[index];
      const auto first = next;
      next += std::ssize(each.commands) - (shares_wait[index] ? 1 : 0);
      each.replies.assign(first, next);
      if (shares_wait[index]) {
        each.replies.push_back(count);
      }
    }
  }

  // Removes the reply to the `WAIT`. After a failure it may have come from a new connection, which
  // has written nothing. So then that failure is given in its place.
  static reply take_out_count(std::vector<reply>& replies, std::ptrdiff_t wait_at) {
    const auto own = replies.begin() + wait_at;
    reply count = *std::ranges::find_if_not(replies.begin(), own, &reply::answered);
    replies.erase(own);
    return count;
  }

  std::vector<reply> run(const std::vector<command>& commands, clock::time_point deadline) {
    reply failed{.type = reply_type::unknown};
    try {
      auto replies = connection_.run(commands, deadline);
      if (replies.size() == commands.size()) {
        return replies;
      }
      failed.cause = errc::protocol;
      failed.text = "the connection did not return one reply for each command";
    } catch (const std::exception& thrown) {
      failed.text = thrown.what();
    } catch (...) {
      failed.text = "the connection threw";
    }
    return {commands.size(), failed};
  }

  blocking_link& connection_;
  net::reply_times times_{clock::duration::zero()};
};

}  // namespace redlatch::detail
