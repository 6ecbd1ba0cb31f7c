#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/login.hpp>
#include <redlatch/detail/net/tls.hpp>
#include <redlatch/detail/os/random.hpp>

namespace redlatch::detail::net {

/// What the URL says that a server is.
enum class server_role : std::uint8_t {
  single,
  sentinel,
  monitored_master,
  cluster_node,
  any_data_server
};

/// What all links of one router share, whatever their server's role.
struct deployment_state {
  entropy random;
  /// Some server has replied to something, if only with an error.
  bool answered = false;
  /// Warnings and errors that the router has yet to report.
  std::vector<notice> notices;
};

/// How to connect to one group of servers, and what their links have learnt.
struct connection_settings {
  server_role role = server_role::single;
  login_source logins{};
  int database = 0;
  std::chrono::milliseconds connect_timeout{};
  std::chrono::milliseconds io_timeout{};
  bool wait_for_server = false;
  std::optional<tls_context> tls{};
  std::shared_ptr<deployment_state> deployment{};

  /// Handshakes that have succeeded. It numbers the links.
  std::uint64_t links = 0;
  /// The server is a proxy that closes the connection on a command that it does not know.
  bool strict_proxy = false;
  /// The server has answered a whole handshake, so it is no such proxy, however often it hangs up.
  bool answered_handshake = false;
  /// The IDs of the Cluster's nodes. If there are any, a server must know one of them.
  std::set<std::string> cluster_ids{};
};

}  // namespace redlatch::detail::net
