#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <redlatch/error.hpp>

namespace redlatch::detail {

/// Lets one thread end another's poll.
class wakeup_fd {
 public:
  wakeup_fd() : descriptor_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
    if (descriptor_ < 0) {
      throw error{errc::unavailable,
                  "redlatch: cannot make an eventfd: " + std::generic_category().message(errno)};
    }
  }

  wakeup_fd(const wakeup_fd&) = delete;
  wakeup_fd& operator=(const wakeup_fd&) = delete;
  ~wakeup_fd() { ::close(descriptor_); }

  [[nodiscard]] int descriptor() const noexcept { return descriptor_; }

  void signal() const noexcept { ::eventfd_write(descriptor_, 1); }

  void drain() const noexcept {
    eventfd_t rings = 0;
    ::eventfd_read(descriptor_, &rings);
  }

 private:
  int descriptor_;
};

}  // namespace redlatch::detail
