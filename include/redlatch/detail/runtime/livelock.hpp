#pragma once

#include <chrono>
#include <cstdint>

#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail {

/// Breaks the livelock of `std::lock`, which locks one mutex, tries the others, and on failure
/// unlocks and waits for the one that failed. Where every release goes straight to a waiter, no try
/// finds a lock free, and the rivals swap queues for ever. A thread that is seen to do that twice
/// in a row pauses before it queues again, which lets the queues drain. One of these follows one
/// thread's calls.
class livelock_breaker {
 public:
  /// Called before each `lock()`. If it says yes, the thread pauses for `next_pause` first.
  constexpr bool must_pause(const void* lock) noexcept {
    const bool came_back = lock == refused_ && !holding_;
    refused_ = nullptr;
    return came_back && ++returns_ >= 2;
  }

  constexpr clock::duration next_pause(std::uint64_t random) noexcept {
    return pauses_.next(std::chrono::milliseconds{2}, std::chrono::milliseconds{250}, random);
  }

  constexpr void locked() noexcept { holding_ = true; }

  constexpr void try_failed(const void* lock) noexcept { refused_ = holding_ ? lock : nullptr; }

  constexpr void unlocked() noexcept {
    holding_ = false;
    if (refused_ == nullptr) {
      returns_ = 0;
      pauses_.reset();
    }
  }

 private:
  const void* refused_ = nullptr;
  backoff pauses_;
  unsigned returns_ = 0;
  bool holding_ = false;
};

}  // namespace redlatch::detail
