#pragma once

#include <chrono>
#include <ctime>

namespace redlatch::detail {

// If the clock stops during suspend, a holder wakes up trusting a lease that has long expired.
// POSIX names no clock that is sure to go on, so an unknown system gets an error instead of a
// guess.
#if defined(__linux__)
inline constexpr clockid_t clock_with_suspend = CLOCK_BOOTTIME;
#elif defined(__APPLE__)
inline constexpr clockid_t clock_with_suspend = CLOCK_MONOTONIC_RAW;
#elif defined(__FreeBSD__)
inline constexpr clockid_t clock_with_suspend = CLOCK_MONOTONIC;
#else
#error "redlatch knows no monotonic clock of this system that runs during suspend: add it here"
#endif

inline std::chrono::nanoseconds read_clock(clockid_t which) noexcept {
  timespec time{};
  static_cast<void>(::clock_gettime(which, &time));  // Fails only for a bad argument.
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

/// A monotonic time that includes suspend, and is the same in all processes of a machine.
inline std::chrono::nanoseconds time_since_boot() noexcept {
  return read_clock(clock_with_suspend);
}

constexpr timespec to_timespec(std::chrono::nanoseconds time) noexcept {
  constexpr std::chrono::seconds second{1};
  return {time / second, (time % second).count()};
}

}  // namespace redlatch::detail
