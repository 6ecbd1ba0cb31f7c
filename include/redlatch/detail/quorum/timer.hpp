#pragma once

#include <functional>
#include <map>
#include <utility>

#include <redlatch/clock.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail {

class timer;
using timer_queue = std::multimap<clock::time_point, timer*>;

/// Runs an action once, from the event loop. Its destructor cancels it.
class timer {
 public:
  timer() = default;
  timer(const timer&) = delete;
  timer& operator=(const timer&) = delete;
  ~timer() { cancel(); }

  /// When it fires, or `never`.
  [[nodiscard]] clock::time_point due() const noexcept { return queue_ ? position_->first : never; }

  /// Replaces any earlier setting.
  void set(timer_queue& queue, clock::time_point when, std::function<void()> action) {
    cancel();
    if (when != never) {
      position_ = queue.emplace(when, this);
      queue_ = &queue;
      action_ = std::move(action);
    }
  }

  void cancel() noexcept {
    if (queue_) {
      std::exchange(queue_, nullptr)->erase(position_);
    }
  }

  /// The action may set or destroy this timer.
  void fire() {
    cancel();
    const auto action = std::move(action_);
    action();
  }

  /// Moves the timers that are due by `now` to another queue.
  friend void take_due_timers(timer_queue& from, clock::time_point now, timer_queue& to) {
    while (!from.empty() && from.begin()->first <= now) {
      timer& each = *from.begin()->second;
      each.position_ = to.insert(to.end(), from.extract(from.begin()));
      each.queue_ = &to;
    }
  }

 private:
  timer_queue* queue_ = nullptr;
  timer_queue::iterator position_;
  std::function<void()> action_;
};

}  // namespace redlatch::detail
