#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <utility>

#include <redlatch/event.hpp>

namespace redlatch::detail {

/// The events that `client_options::on_event` has yet to be given.
class event_queue {
 public:
  enum class pushed : std::uint8_t { dropped, queued, needs_delivery };

  explicit event_queue(std::function<void(const event&)> on_event)
      : on_event_{std::move(on_event)} {}

  pushed push(event what) {
    const std::scoped_lock guard{mutex_};
    // Routine events give way first, so that a slow listener still hears of trouble.
    const bool routine = what.type == event_type::acquired || what.type == event_type::released ||
                         what.type == event_type::timed_out;
    if (events_.size() >= (routine ? limit / 2 : limit)) {
      return pushed::dropped;
    }
    events_.push_back(std::move(what));
    return std::exchange(delivering_, true) ? pushed::queued : pushed::needs_delivery;
  }

  /// Calls the listener until the queue is empty.
  void deliver() {
    std::unique_lock lock{mutex_};
    while (!events_.empty()) {
      const event next = std::move(events_.front());
      events_.pop_front();
      lock.unlock();
      try {
        on_event_(next);
      } catch (...) {  // NOLINT(bugprone-empty-catch): there is no caller to give it to
      }
      lock.lock();
    }
    delivering_ = false;
  }

  void clear() {
    const std::scoped_lock guard{mutex_};
    events_.clear();
  }

 private:
  static constexpr std::size_t limit = 65536;

  std::function<void(const event&)> on_event_;
  std::mutex mutex_;
  std::deque<event> events_;
  bool delivering_ = false;
};

}  // namespace redlatch::detail
