#pragma once

#include <chrono>
#include <cstddef>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// How to take several locks without deadlock or starvation. Each pass waits for one lock with
/// nothing held, waits a short time for each of the others, and lets go of everything if one stays
/// busy.
///
/// The first passes only try the others, and wait for whichever lock was busy. That can starve,
/// since a contended lock goes from holder to holder and is never free. So later passes go in the
/// common order with a growing timeout. That timeout ends a deadlock with a holder that uses
/// another order.
class lock_order_plan {
 public:
  /// The index of the lock to wait for first.
  [[nodiscard]] constexpr std::size_t first() const noexcept { return first_; }

  /// How long to wait for each of the others.
  [[nodiscard]] constexpr clock::duration secondary_timeout() const noexcept {
    return secondary_timeout_;
  }

  /// Ends a pass that found the lock at `index` busy.
  constexpr void blocked_at(std::size_t index) noexcept {
    if (++passes_ < 3) {
      first_ = index;
      return;
    }
    first_ = 0;
    if (secondary_timeout_ == clock::duration::zero()) {
      secondary_timeout_ = std::chrono::milliseconds{100};
    } else if (secondary_timeout_ < std::chrono::hours{1}) {
      secondary_timeout_ *= 2;
    }
  }

 private:
  std::size_t first_ = 0;
  std::size_t passes_ = 0;
  clock::duration secondary_timeout_{};
};

}  // namespace redlatch::detail
