#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include <redlatch/detail/os/descriptor.hpp>

namespace redlatch::detail {

/// An address of any family.
struct socket_address {
  socket_address(const void* address, socklen_t length) noexcept : size{length} {
    std::memcpy(&storage, address, length);
  }

  [[nodiscard]] bool is_ipv6() const noexcept { return storage.ss_family == AF_INET6; }

  sockaddr_storage storage{};
  socklen_t size;
};

/// The longest path of a Unix socket.
inline constexpr std::size_t max_socket_path = sizeof(sockaddr_un::sun_path) - 1;

inline socket_address unix_socket_address(std::string_view path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(&address.sun_path[0], max_socket_path);
  return {&address, socklen_t{sizeof address}};
}

/// Starts to connect a new non-blocking socket. Returns 0 or an `errno`.
inline int start_connect(const socket_address& address, descriptor& result) noexcept {
  const int family = address.storage.ss_family;
  descriptor opened = own_socket(::socket(family, stream_socket, 0));
  if (!opened) {
    return errno;
  }
  const auto set = [&opened](int level, int option, int value) {
    ::setsockopt(opened.get(), level, option, &value, sizeof value);
  };
#ifdef __APPLE__
  constexpr int keep_idle = TCP_KEEPALIVE;
  set(SOL_SOCKET, SO_NOSIGPIPE, 1);  // Older versions ignore MSG_NOSIGNAL.
#else
  constexpr int keep_idle = TCP_KEEPIDLE;
#endif
  if (family != AF_UNIX) {
    set(IPPROTO_TCP, TCP_NODELAY, 1);
    // A subscriber only listens, so nothing else would find that its peer has vanished.
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
    set(IPPROTO_TCP, keep_idle, 15);
    set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set(IPPROTO_TCP, TCP_KEEPCNT, 3);
  }
  const auto* target = reinterpret_cast<const sockaddr*>(&address.storage);
  // After EINTR, too, the attempt goes on in the background.
  if (::connect(opened.get(), target, address.size) != 0 && errno != EINPROGRESS &&
      errno != EINTR) {
    return errno;
  }
  result = std::move(opened);
  return 0;
}

/// How a connect ended, once the socket is writable: 0 or an `errno`.
inline int connect_result(const descriptor& socket) noexcept {
  int number = 0;
  socklen_t size = sizeof number;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &number, &size) == 0 ? number : errno;
}

/// What a send or a receive did. All zero means that the socket was not ready.
struct transfer {
  std::size_t size = 0;
  /// An `errno`, if the connection is broken.
  int error = 0;
  /// The peer has closed the connection.
  bool closed = false;
};

inline transfer failed_transfer() noexcept {
  return {.error = errno == EAGAIN || errno == EINTR ? 0 : errno};
}

/// Sends what the socket takes now. It never raises SIGPIPE.
inline transfer send_some(const descriptor& socket, std::string_view bytes) noexcept {
  const ssize_t sent = ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  return sent < 0 ? failed_transfer() : transfer{.size = static_cast<std::size_t>(sent)};
}

/// Receives what has arrived, without waiting.
inline transfer receive_some(const descriptor& socket, std::span<char> buffer) noexcept {
  const ssize_t got = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
  return got < 0 ? failed_transfer()
                 : transfer{.size = static_cast<std::size_t>(got), .closed = got == 0};
}

/// Whether `receive_some` would find bytes, an error or the end.
inline bool is_readable(const descriptor& socket) noexcept {
  pollfd probe{socket.get(), POLLIN, 0};
  return ::poll(&probe, 1, 0) > 0;
}

}  // namespace redlatch::detail
