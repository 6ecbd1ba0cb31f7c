#include "support/net.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <random>
#include <stdexcept>

namespace redlatch::test {
namespace {

constexpr int bus_offset = 10000;

descriptor tcp_socket() {
  descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  check_errno(static_cast<bool>(socket), "socket");
  return socket;
}

void enable(const descriptor& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

/// Calls `bind` or `connect` with a port of 127.0.0.1.
bool at_loopback(int (*call)(int, const sockaddr*, socklen_t), const descriptor& socket, int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int fd = socket.get();
  return fd >= 0 && call(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// Binding without SO_REUSEADDR fails if anybody has the port, other reservations included. Setting
// it afterwards lets our server in beside this socket, which never listens.
descriptor try_reserve(int port) {
  descriptor socket = tcp_socket();
  if (!at_loopback(::bind, socket, port)) {
    return {};
  }
  enable(socket, SOL_SOCKET, SO_REUSEADDR);
  return socket;
}

}  // namespace

reserved_port::reserved_port(bool with_cluster_bus) {
  std::random_device entropy;
  // Both this range and its bus ports lie under the kernel's usual range of ephemeral ports.
  std::uniform_int_distribution<int> ports{11300, 22700};
  for (int attempt = 0; attempt < 1000; ++attempt) {
    number_ = ports(entropy);
    socket_ = try_reserve(number_);
    if (with_cluster_bus) {
      bus_socket_ = try_reserve(number_ + bus_offset);
    }
    if (socket_ && (bus_socket_ || !with_cluster_bus)) {
      return;
    }
  }
  throw std::runtime_error{"found no free port on 127.0.0.1"};
}

std::string reserved_port::address() const { return "127.0.0.1:" + std::to_string(number_); }

descriptor listen_on(const reserved_port& port) {
  descriptor socket = tcp_socket();
  enable(socket, SOL_SOCKET, SO_REUSEADDR);
  check_errno(at_loopback(::bind, socket, port.number()), "bind");
  check_errno(::listen(socket.get(), SOMAXCONN) == 0, "listen");
  return socket;
}

descriptor connect_to(int port) {
  for (;;) {
    descriptor socket = tcp_socket();
    if (at_loopback(::connect, socket, port)) {
      send_at_once(socket);
      return socket;
    }
    if (errno != EINTR) {
      return {};
    }
  }
}

void send_at_once(const descriptor& socket) { enable(socket, IPPROTO_TCP, TCP_NODELAY); }

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool has_ipv6_loopback() {
  const descriptor socket{::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in6 address{};
  address.sin6_family = AF_INET6;
  address.sin6_addr = in6addr_loopback;
  return socket &&
         ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace redlatch::test
