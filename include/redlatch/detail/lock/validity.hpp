#pragma once

#include <atomic>
#include <chrono>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// How far the server's clock may run ahead of ours over `ttl`.
constexpr clock::duration drift(clock::duration ttl) noexcept {
  return ttl / 100 + std::chrono::milliseconds{2};
}

/// When a hold ends, if the server granted `ttl` in answer to a request that left at `sent`.
constexpr clock::time_point valid_until(clock::time_point sent, clock::duration ttl) noexcept {
  return sent + ttl - drift(ttl);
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
