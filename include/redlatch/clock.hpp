#pragma once

#include <chrono>

#include <redlatch/detail/os/clock.hpp>

namespace redlatch {

/// The clock of every deadline. It is monotonic and, unlike `steady_clock`, runs during suspend,
/// because the server's keys go on expiring meanwhile. All processes of one machine share it.
struct clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<clock>;
  static constexpr bool is_steady = true;

  static time_point now() noexcept { return time_point{detail::time_since_boot()}; }
};

}  // namespace redlatch
