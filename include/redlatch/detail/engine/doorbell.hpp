#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <redlatch/error.hpp>

namespace redlatch::detail {

/// Lets one thread end another's poll.
class doorbell {
 public:
  doorbell() : descriptor_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
    if (descriptor_ < 0) {
      throw error{errc::unavailable,
                  "redlatch: cannot make an eventfd: " + std::generic_category().message(errno)};
    }
  }

  doorbell(const doorbell&) = delete;
  doorbell& operator=(const doorbell&) = delete;
  ~doorbell() { ::close(descriptor_); }

  [[nodiscard]] int descriptor() const noexcept { return descriptor_; }

  void ring() const noexcept { ::eventfd_write(descriptor_, 1); }

  void silence() const noexcept {
    eventfd_t rings = 0;
    ::eventfd_read(descriptor_, &rings);
  }

 private:
  int descriptor_;
};

}  // namespace redlatch::detail
