#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include <redlatch/detail/os/descriptor.hpp>
#include <redlatch/error.hpp>

#ifndef REDLATCH_PORTABLE
#include <sys/eventfd.h>
#endif

namespace redlatch::detail {

/// Lets one thread end another's poll.
class wakeup_fd {
 public:
  /// Throws `errc::unavailable` at the limit of descriptors.
  wakeup_fd() {
#ifdef REDLATCH_PORTABLE
    std::array ends{-1, -1};
    if (::socketpair(AF_UNIX, stream_socket, 0, ends.data()) == 0) {
      reading_ = own_socket(ends[0]);
      writing_ = own_socket(ends[1]);
    }
#else
    reading_ = detail::descriptor{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
#endif
    if (!reading_) {
      throw error{errc::unavailable,
                  "redlatch: cannot open a descriptor: " + std::generic_category().message(errno)};
    }
  }

  /// Readable from a `signal` until the next `drain`.
  [[nodiscard]] int descriptor() const noexcept { return reading_.get(); }

  void signal() const noexcept {
    // This fails only if the buffer is full, and then the descriptor is readable already.
    const std::uint64_t one = 1;
    [[maybe_unused]] const auto sent =
        ::write((writing_ ? writing_ : reading_).get(), &one, sizeof one);
  }

  void drain() const noexcept {
    std::array<char, 256> signals{};
    while (::read(reading_.get(), signals.data(), signals.size()) == std::ssize(signals)) {
    }
  }

 private:
  detail::descriptor reading_;
  detail::descriptor writing_;  // Empty for an eventfd, which is both ends.
};

}  // namespace redlatch::detail
