#pragma once

#include <string>
#include <string_view>

#include "support/files.hpp"

namespace redlatch::test {

/// A loopback TCP port that is ours for as long as this object lives: no other reservation and no
/// outgoing connection gets it, even while nothing listens on it. Connections to it are refused
/// until a server binds it with `SO_REUSEADDR`, as Redis and `listen_on` do.
class reserved_port {
 public:
  /// `with_cluster_bus` also reserves the port 10000 above.
  explicit reserved_port(bool with_cluster_bus = false);

  [[nodiscard]] int number() const { return number_; }
  /// `127.0.0.1:port`.
  [[nodiscard]] std::string address() const;

 private:
  int number_ = 0;
  descriptor socket_;
  descriptor bus_socket_;
};

/// A blocking socket that listens on the port.
descriptor listen_on(const reserved_port& port);
/// A blocking socket connected to a port of 127.0.0.1, or an empty descriptor if that is refused.
descriptor connect_to(int port);
/// Turns Nagle's algorithm off.
void send_at_once(const descriptor& socket);
/// Writes all of `bytes` to a blocking socket, without SIGPIPE. False if the peer is gone.
bool send_all(int socket, std::string_view bytes);
/// Whether this machine has `::1`.
bool has_ipv6_loopback();

}  // namespace redlatch::test
