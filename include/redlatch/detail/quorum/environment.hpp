#pragma once

#include <cstdint>
#include <span>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// All that the engine's decisions take from outside, beside the nodes. The runtime gives the real
/// time and the kernel's randomness. A test or a simulation gives its own.
class environment {
 public:
  environment() = default;
  environment(const environment&) = delete;
  environment& operator=(const environment&) = delete;
  virtual ~environment() = default;

  /// Never goes back, and is after the clock's epoch.
  [[nodiscard]] virtual clock::time_point now() const noexcept = 0;
  virtual void fill_random(std::span<std::uint8_t> bytes) = 0;
};

}  // namespace redlatch::detail
