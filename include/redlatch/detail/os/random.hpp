#pragma once

#include <sys/random.h>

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

/// Random bytes from the kernel, fetched a page at a time. A forked child cannot use its parent's
/// client, so it never draws from a copy of the page.
class entropy {
 public:
  entropy() { refill(); }

  /// For a few bytes, such as a UUID.
  void fill(std::span<std::uint8_t> bytes) {
    if (used_ + bytes.size() > page_.size()) {
      refill();
    }
    std::memcpy(bytes.data(), page_.data() + used_, bytes.size());
    used_ += bytes.size();
  }

  std::uint64_t draw() {
    std::array<std::uint8_t, sizeof(std::uint64_t)> bytes{};
    fill(bytes);
    return std::bit_cast<std::uint64_t>(bytes);
  }

 private:
  void refill() {
    for (std::size_t filled = 0; filled < page_.size();) {
      const auto got = ::getrandom(page_.data() + filled, page_.size() - filled, 0);
      if (got < 0 && errno != EINTR) {
        throw error{errc::unsupported,
                    "redlatch: getrandom failed: " + std::generic_category().message(errno)};
      }
      filled += got < 0 ? 0 : static_cast<std::size_t>(got);
    }
    used_ = 0;
  }

  std::array<unsigned char, 4096> page_{};
  std::size_t used_ = 0;
};

}  // namespace redlatch::detail
