#pragma once

#include <algorithm>
#include <chrono>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// A wait with no deadline.
inline constexpr clock::duration forever = clock::duration::max();
/// The deadline of such a wait.
inline constexpr clock::time_point never = clock::time_point::max();

/// Wide enough that converting any duration to it cannot overflow.
using exact_nanoseconds = std::chrono::duration<long double, std::nano>;

/// Any duration as the length of a wait: zero if negative or NaN, `forever` past a century.
template <class Rep, class Period>
constexpr clock::duration to_timeout(std::chrono::duration<Rep, Period> wait) noexcept {
  constexpr exact_nanoseconds century = std::chrono::hours{24 * 365 * 100};
  const exact_nanoseconds exact = wait;
  if (exact > century) {
    return forever;
  }
  return exact > exact_nanoseconds::zero() ? std::chrono::ceil<clock::duration>(exact)
                                           : clock::duration::zero();
}

/// The wait from now until `time`. That clock is read once, so a later step moves no deadline.
template <class Clock, class Duration>
clock::duration to_timeout(std::chrono::time_point<Clock, Duration> time) {
  return to_timeout(exact_nanoseconds{time.time_since_epoch()} -
                    exact_nanoseconds{Clock::now().time_since_epoch()});
}

/// How far a server's clock may run ahead of ours over `ttl`.
constexpr clock::duration drift(clock::duration ttl) noexcept {
  return ttl / 100 + std::chrono::milliseconds{2};
}

/// When a wait that starts at `now` ends.
constexpr clock::time_point deadline_after(clock::time_point now, clock::duration wait) noexcept {
  return wait == forever ? never : now + wait;
}

/// What is left of a wait at `now`.
constexpr clock::duration time_until(clock::time_point deadline, clock::time_point now) noexcept {
  if (deadline == never) {
    return forever;
  }
  return deadline > now ? deadline - now : clock::duration::zero();
}

/// The timeout for the rest of a wait. Zero would be a single try, which may take all of
/// `io_timeout`.
constexpr clock::duration as_wait(clock::duration left) noexcept {
  return std::max(left, clock::duration{1});
}

}  // namespace redlatch::detail
