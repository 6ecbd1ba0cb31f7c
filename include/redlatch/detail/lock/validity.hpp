#pragma once

#include <atomic>
#include <chrono>

#include <redlatch/clock.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail {

/// When a hold ends, if the server granted `ttl` in answer to a request that left at `sent`. If the
/// key moves to a server whose clock is ahead, it expires sooner, so `clock_offset` is taken off.
constexpr clock::time_point valid_until(clock::time_point sent, clock::duration ttl,
                                        clock::duration clock_offset) noexcept {
  return sent + ttl - drift(ttl) - clock_offset;
}

/// The end of a hold, for any thread to read without a mutex. Whoever first sees that it has passed
/// records that, so a renewal that is confirmed later cannot revive a hold that looked lost.
class validity {
 public:
  /// The end while the hold stands, and a time long past afterwards.
  [[nodiscard]] clock::time_point end() const noexcept { return end_.load(); }

  /// Starts the hold. No other thread may see it yet.
  void begin(clock::time_point end) noexcept { end_.store(end, std::memory_order_relaxed); }

  /// Zero once the hold is over, and ever after.
  clock::duration remaining(clock::time_point now) noexcept {
    for (auto end = end_.load(); end != over;) {
      if (now < end) {
        return end - now;
      }
      if (end_.compare_exchange_weak(end, over)) {
        break;
      }
    }
    return clock::duration::zero();
  }

  bool stands(clock::time_point now) noexcept { return remaining(now) > clock::duration::zero(); }

  /// Moves the end to `later`, but never back. False if the hold is over.
  bool prolong(clock::time_point later, clock::time_point now) noexcept {
    while (stands(now)) {
      auto end = end_.load();
      if (end != over && (later <= end || end_.compare_exchange_weak(end, later))) {
        return true;
      }
    }
    return false;
  }

  void finish() noexcept { end_.store(over); }

 private:
  static constexpr clock::time_point over{};
  std::atomic<clock::time_point> end_{over};
};

}  // namespace redlatch::detail
