#pragma once

#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <system_error>

#include <redlatch/error.hpp>

namespace redlatch::detail {

/// Random bytes from the kernel, fetched a block at a time. A forked child cannot use its parent's
/// client, so it never draws from a copy of the block.
class entropy {
 public:
  entropy() { refill(); }

  /// For a few bytes, such as a UUID.
  void fill(std::span<std::uint8_t> bytes) {
    if (used_ + bytes.size() > block_.size()) {
      refill();
    }
    std::memcpy(bytes.data(), block_.data() + used_, bytes.size());
    used_ += bytes.size();
  }

  std::uint64_t draw() {
    std::array<std::uint8_t, sizeof(std::uint64_t)> bytes{};
    fill(bytes);
    return std::bit_cast<std::uint64_t>(bytes);
  }

 private:
  void refill() {
    if (::getentropy(block_.data(), block_.size()) != 0) {
      throw error{errc::unsupported,
                  "redlatch: getentropy failed: " + std::generic_category().message(errno)};
    }
    used_ = 0;
  }

  std::array<unsigned char, 256> block_{};  // The most that getentropy gives.
  std::size_t used_ = 0;
};

}  // namespace redlatch::detail
