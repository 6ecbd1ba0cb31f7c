#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <redlatch/detail/quorum/event_loop.hpp>

namespace redlatch::detail {

/// A call that has yet to be started under the engine's mutex.
class queued_call {
 public:
  queued_call() = default;
  queued_call(const queued_call&) = delete;
  queued_call& operator=(const queued_call&) = delete;
  virtual ~queued_call() = default;

  /// It may destroy the call.
  virtual void start_locked() noexcept = 0;

 private:
  friend class call_inbox;
  queued_call* next_ = nullptr;
};

/// Where threads leave calls for the driver, so that they need not wait for the mutex.
class call_inbox {
 public:
  explicit call_inbox(event_loop& loop) noexcept : loop_{loop} {}

  /// Any thread may call this. Returns how many calls are waiting now.
  std::size_t push(queued_call& call) noexcept {
    const std::size_t size = size_.fetch_add(1, std::memory_order_relaxed) + 1;
    call.next_ = last_.load(std::memory_order_relaxed);
    while (!last_.compare_exchange_weak(call.next_, &call)) {
    }
    return size;
  }

  /// About how many calls are waiting.
  [[nodiscard]] std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

  // The others need the mutex.

  /// Starts at most `limit` calls, in order of arrival. Returns how many.
  std::size_t start(std::size_t limit) noexcept {
    std::size_t started = start_taken(limit);
    if (started < limit && last_.load() != nullptr) {
      for (queued_call* each = last_.exchange(nullptr); each != nullptr;) {
        queued_call* const earlier = std::exchange(each->next_, taken_);
        taken_ = std::exchange(each, earlier);
      }
      started += start_taken(limit - started);
    }
    if (started > 0) {
      size_.fetch_sub(started, std::memory_order_relaxed);
    }
    return started;
  }

  void start_all() noexcept { start(SIZE_MAX); }

  /// Whether `start` has left some.
  [[nodiscard]] bool has_backlog() const noexcept { return taken_ != nullptr; }

 private:
  std::size_t start_taken(std::size_t limit) noexcept {
    if (taken_ == nullptr) {
      return 0;
    }
    const event_loop::fixed_time for_all{loop_};
    std::size_t started = 0;
    for (; taken_ != nullptr && started < limit; ++started) {
      std::exchange(taken_, taken_->next_)->start_locked();
    }
    return started;
  }

  event_loop& loop_;
  std::atomic<queued_call*> last_{nullptr};  // The newest first.
  queued_call* taken_ = nullptr;             // The oldest first.
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace redlatch::detail
