#pragma once

#include <chrono>
#include <cstddef>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// How to take several locks without deadlock or starvation. Each pass waits for one lock with
/// nothing held, gives each of the others a grace, and lets go of everything if one stays busy.
///
/// The first passes have no grace and wait for whichever lock was busy. That can starve, since a
/// contended lock goes from holder to holder and is never free. So later passes go in the common
/// order with a growing grace, and only its bound is needed against a holder that goes in another.
class lock_order_plan {
 public:
  /// The index of the lock to wait for first.
  [[nodiscard]] constexpr std::size_t first() const noexcept { return first_; }

  /// How long to wait for each of the others.
  [[nodiscard]] constexpr clock::duration grace() const noexcept { return grace_; }

  /// Ends a pass that found the lock at `index` busy.
  constexpr void blocked_at(std::size_t index) noexcept {
    if (++passes_ < 3) {
      first_ = index;
      return;
    }
    first_ = 0;
    if (grace_ == clock::duration::zero()) {
      grace_ = std::chrono::milliseconds{100};
    } else if (grace_ < std::chrono::hours{1}) {
      grace_ *= 2;
    }
  }

 private:
  std::size_t first_ = 0;
  std::size_t passes_ = 0;
  clock::duration grace_{};
};

}  // namespace redlatch::detail
