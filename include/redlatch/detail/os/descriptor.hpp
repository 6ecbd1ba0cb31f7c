#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include <redlatch/detail/os/platform.hpp>

namespace redlatch::detail {

/// Owns a file descriptor. It only ever closes, so a forked child cannot disturb its parent's peer.
class descriptor {
 public:
  descriptor() = default;
  explicit descriptor(int number) noexcept : number_{number} {}
  descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  descriptor& operator=(descriptor&& other) noexcept {
    descriptor taken{std::move(other)};
    std::swap(number_, taken.number_);
    return *this;
  }
  ~descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  [[nodiscard]] int get() const noexcept { return number_; }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
};

// A socket must not block, and no program that the process starts may inherit it. So we open it
// with the type `stream_socket`, and then give it to `own_socket`.
#if !defined(REDLATCH_PORTABLE) || defined(__FreeBSD__)
inline constexpr int stream_socket = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

inline descriptor own_socket(int number) noexcept { return descriptor{number}; }
#else
inline constexpr int stream_socket = SOCK_STREAM;

inline descriptor own_socket(int number) noexcept {
  if (number >= 0) {
    ::fcntl(number, F_SETFD, FD_CLOEXEC);
    ::fcntl(number, F_SETFL, O_NONBLOCK);
  }
  return descriptor{number};
}
#endif

}  // namespace redlatch::detail
