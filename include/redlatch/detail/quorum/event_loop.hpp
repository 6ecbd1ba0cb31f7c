#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/quorum/environment.hpp>
#include <redlatch/detail/quorum/timer.hpp>

namespace redlatch::detail {

/// A request that knows what to do with its replies.
struct pending_request : request {
  pending_request() = default;
  pending_request(const pending_request&) = delete;
  pending_request& operator=(const pending_request&) = delete;
  virtual ~pending_request() = default;
  virtual void on_replies() = 0;
};

/// Turns replies, notices and timers into calls of the state machines. It never waits. Its driver
/// calls `prepare`, waits as the `poll_set` says, calls `dispatch`, and starts over.
class event_loop {
 public:
  /// While it lives, `now` gives the time at which it was made. A lock cycle asks for the time
  /// many times, and this makes that one read of the clock for a whole batch of events. All of
  /// those events must have happened already. To their handlers it is then the same as a pause of
  /// the process right after a read, which they must allow for anyway.
  class fixed_time {
   public:
    explicit fixed_time(event_loop& loop) noexcept : time_{loop.fixed_time_} {
      assert(!time_);
      time_ = loop.environment_.now();
    }
    fixed_time(const fixed_time&) = delete;
    fixed_time& operator=(const fixed_time&) = delete;
    ~fixed_time() { time_.reset(); }

   private:
    std::optional<clock::time_point>& time_;
  };

  event_loop(node_list nodes, const environment& outside)
      : nodes_{std::move(nodes)},
        environment_{outside},
        results_(nodes_.size()),
        last_cuts_(nodes_.size()) {}

  /// Gets every notice, with the index of its node.
  std::function<void(std::size_t, const notice&)> on_notice;

  /// It is not thread-safe. Without the engine's mutex, ask the `environment`.
  [[nodiscard]] clock::time_point now() const noexcept {
    return fixed_time_ ? *fixed_time_ : environment_.now();
  }
  [[nodiscard]] const node_list& nodes() const noexcept { return nodes_; }
  /// Requests with no reply yet.
  [[nodiscard]] std::size_t open_requests() const noexcept { return open_; }
  /// Whether there is something to send or to run that the last `prepare` did not see.
  [[nodiscard]] bool dirty() const noexcept { return dirty_; }
  [[nodiscard]] clock::time_point next_timer() const noexcept {
    return timers_.empty() ? never : timers_.begin()->first;
  }

  /// When it last learnt that a node's connection broke, or that a request to it got no answer.
  [[nodiscard]] clock::time_point last_cut(std::size_t node) const { return last_cuts_[node]; }

  void set(timer& which, clock::time_point when, std::function<void()> action) {
    which.set(timers_, when, std::move(action));
  }

  /// Runs `action` soon and in order, but not inside the present call.
  void post(std::function<void()> action) {
    posted_.push_back(std::move(action));
    dirty_ = true;
  }

  void submit(std::size_t node, pending_request& batch) {
    ++open_;
    dirty_ = true;
    nodes_[node]->submit(batch);
  }

  /// Says that a node was given something to send, other than by `submit`.
  void mark_dirty() noexcept { dirty_ = true; }

  /// Runs what was posted, has the nodes write, and adds to `polls` what to wait for.
  void prepare(poll_set& polls) {
    run_posted();
    polls.now = now();
    polls.wake_at = posted_.empty() ? next_timer() : polls.now;
    polls.busy = false;
    for (const auto& each : nodes_) {
      each->prepare(polls);
    }
    dirty_ = false;
  }

  /// Has the nodes read, and acts on their replies, their notices and the timers that are due.
  void dispatch(poll_set& polls) {
    polls.now = now();
    // All read first, since a reply of one node can decide a vote that a cut of another spoils.
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      nodes_[index]->advance(polls, results_[index]);
      last_cuts_[index] = shows_cut(results_[index]) ? now() : last_cuts_[index];
    }
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      pass_on(index, results_[index]);
    }
    // A timer that is set for the present fires in the next turn, so that I/O comes between.
    take_due_timers(timers_, polls.now, due_);
    while (!due_.empty()) {
      due_.begin()->second->fire();
    }
    run_posted();
  }

  /// `prepare` and `dispatch` do this too.
  void run_posted() {
    if (posted_.empty()) {
      return;
    }
    const fixed_time for_all{*this};
    running_.swap(posted_);
    for (const auto& action : running_) {
      action();
    }
    running_.clear();
  }

 private:
  void pass_on(std::size_t node, progress& results) {
    if (results.finished.empty() && results.notices.empty()) {
      return;
    }
    const fixed_time for_all{*this};
    for (request* each : results.finished) {
      --open_;
      static_cast<pending_request*>(each)->on_replies();
    }
    for (const notice& each : results.notices) {
      on_notice(node, each);
    }
    results.finished.clear();
    results.notices.clear();
  }

  static bool shows_cut(const progress& results) {
    const auto unanswered = [](const request* each) {
      return !std::ranges::all_of(each->replies, &reply::answered);
    };
    return std::ranges::any_of(results.finished, unanswered) ||
           std::ranges::count(results.notices, notice_type::disconnected, &notice::type) > 0;
  }

  node_list nodes_;
  const environment& environment_;
  std::optional<clock::time_point> fixed_time_;
  timer_queue timers_;
  timer_queue due_;
  std::vector<std::function<void()>> posted_;
  std::vector<std::function<void()>> running_;
  std::vector<progress> results_;  // For each node.
  std::vector<clock::time_point> last_cuts_;
  std::size_t open_ = 0;
  bool dirty_ = false;
};

}  // namespace redlatch::detail
