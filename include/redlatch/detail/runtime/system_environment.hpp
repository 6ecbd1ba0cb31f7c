#pragma once

#include <cstdint>
#include <span>

#include <redlatch/detail/os/random.hpp>
#include <redlatch/detail/quorum/environment.hpp>

namespace redlatch::detail {

/// The real time, and the kernel's randomness. Any thread may ask for the time.
class system_environment : public environment {
 public:
  [[nodiscard]] clock::time_point now() const noexcept override { return clock::now(); }
  void fill_random(std::span<std::uint8_t> bytes) override { entropy_.fill(bytes); }

 private:
  entropy entropy_;
};

}  // namespace redlatch::detail
