#pragma once

#include <algorithm>
#include <optional>

#include <redlatch/detail/lock/outcome.hpp>
#include <redlatch/detail/lock/wait_list.hpp>

namespace redlatch::detail {

/// When an acquire must end. A wait ends at its deadline, or after `outage_timeout` of an outage,
/// but it always gets time for its first attempt. A single try has `io_timeout` in all.
class acquire_deadline {
 public:
  acquire_deadline(clock::time_point started_at, clock::duration timeout)
      : started_at_{started_at}, end_{deadline_after(started_at, timeout)} {}

  [[nodiscard]] clock::time_point started_at() const noexcept { return started_at_; }
  [[nodiscard]] bool waits() const noexcept { return end_ > started_at_; }
  [[nodiscard]] clock::duration time_left(clock::time_point now) const noexcept {
    return time_until(end_, now);
  }
  [[nodiscard]] bool may_wait_at(clock::time_point now) const noexcept { return now < end_; }
  [[nodiscard]] bool has_asked() const noexcept { return first_attempt_ends_ != never; }

  /// Whether a request at this time is still part of the first attempt.
  [[nodiscard]] bool in_first_attempt(clock::time_point time) const noexcept {
    return time < first_attempt_ends_;
  }

  /// The end of an attempt that begins now.
  [[nodiscard]] clock::time_point for_attempt(const node_group& nodes) const noexcept {
    return (waits() ? nodes.now() : started_at_) + nodes.options.io_timeout;
  }

  /// The deadline of a request that is sent now. The requests of the first attempt share theirs.
  clock::time_point for_request(const node_group& nodes) {
    if (!has_asked()) {
      first_attempt_ends_ = for_attempt(nodes);
    }
    return first_attempt_pending ? first_attempt_ends_ : nodes.io_deadline();
  }

  /// For a first attempt that has won but must ask again.
  void restart_first_attempt(const node_group& nodes) noexcept {
    if (first_attempt_pending) {
      first_attempt_ends_ = for_attempt(nodes);
    }
  }

  /// When a timer must end the acquire. A single try that has been sent needs none, because the
  /// deadline of its requests ends it.
  [[nodiscard]] clock::time_point for_timer(const node_group& nodes, bool throttled,
                                            const wait_list* list = nullptr) const {
    return waits() || throttled ? limit(nodes, list) : never;
  }

  /// When to give up.
  [[nodiscard]] clock::time_point limit(const node_group& nodes,
                                        const wait_list* list = nullptr) const {
    if (!waits()) {
      return for_attempt(nodes);
    }
    auto end = end_;
    if (list != nullptr && list->outage) {
      const auto since = std::max(started_at_, list->outage->since);
      end = std::min(end, deadline_after(since, to_timeout(nodes.options.outage_timeout)));
    }
    return first_attempt_pending ? std::max(end, started_at_ + first_attempt_time) : end;
  }

  /// The error of a wait that has reached its limit, and has had no answer since `asked_at`. It has
  /// none if the lock was only busy.
  [[nodiscard]] std::optional<failure> error_at_limit(const node_group& nodes,
                                                      clock::time_point asked_at,
                                                      const wait_list* list) const {
    if (list != nullptr && list->outage) {
      return list->outage->cause;
    }
    if (servers_are_silent(nodes, std::min(asked_at, list ? list->asking_since() : never))) {
      return no_answer_in_time();
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool servers_are_silent(const node_group& nodes, clock::time_point asked_at) const {
    const auto since = nodes.now() - first_attempt_time;
    if (first_attempt_pending) {
      // Answers to other requests say nothing of the replicas that a first attempt waits for.
      return nodes.options.min_replicas > 0 || !nodes.answered_since(since);
    }
    return asked_at <= since && !nodes.answered_since(since);
  }

  clock::time_point started_at_;
  clock::time_point end_;
  clock::time_point first_attempt_ends_ = never;

 public:
  /// It has yet to learn whether the lock is busy.
  bool first_attempt_pending = true;
};

}  // namespace redlatch::detail
