#pragma once

#include <functional>
#include <map>
#include <utility>

#include <redlatch/clock.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail {

class timer;
using timer_queue = std::multimap<clock::time_point, timer*>;

/// Runs an action once, on whichever thread drives the reactor. Like all engine state it is guarded
/// by the reactor's mutex, and so is its destructor unless it is unset.
class timer {
 public:
  timer() = default;
  timer(const timer&) = delete;
  timer& operator=(const timer&) = delete;
  ~timer() { cancel(); }

  /// When it fires, or `never`.
  [[nodiscard]] clock::time_point due() const noexcept { return queue_ ? place_->first : never; }

  /// Replaces any earlier setting.
  void set(timer_queue& queue, clock::time_point when, std::function<void()> action) {
    cancel();
    if (when != never) {
      place_ = queue.emplace(when, this);
      queue_ = &queue;
      action_ = std::move(action);
    }
  }

  void cancel() noexcept {
    if (queue_) {
      std::exchange(queue_, nullptr)->erase(place_);
    }
  }

  /// The action may set or destroy this timer.
  void fire() {
    cancel();
    const auto action = std::move(action_);
    action();
  }

 private:
  timer_queue* queue_ = nullptr;
  timer_queue::iterator place_;
  std::function<void()> action_;
};

}  // namespace redlatch::detail
