#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include "support/admin.hpp"
#include "support/net.hpp"

namespace redlatch::test {

/// A server on a free loopback port whose replies a test decides, command by command. It stands in
/// for proxies and hosted services. Each connection has a thread, on which the handler runs.
class command_proxy {
 public:
  /// One client's connection.
  struct session {
    /// Runs a command on a loopback port, over a connection that belongs to this session. What that
    /// server publishes later is passed on too.
    answer forward(int port, const words& command);

    /// Set it to close the connection after the reply, if there is one.
    bool hang_up = false;
    /// Set it to discard all traffic from now on, both ways.
    bool silent = false;
    std::map<int, admin_connection> servers{};
  };

  /// Returns the reply, or nothing to send none. If it throws, the connection is closed.
  using handler = std::function<std::optional<answer>(const words&, session&)>;

  explicit command_proxy(handler on_command);
  command_proxy(const command_proxy&) = delete;
  command_proxy& operator=(const command_proxy&) = delete;
  ~command_proxy();

  [[nodiscard]] int port() const { return port_.number(); }
  [[nodiscard]] std::string address() const { return port_.address(); }

 private:
  void accept_connections();
  void serve(const descriptor& client) const;

  handler on_command_;
  reserved_port port_;
  descriptor listener_ = listen_on(port_);
  std::atomic<bool> stopping_ = false;
  std::list<std::thread> sessions_;
  std::thread acceptor_{[this] { accept_connections(); }};
};

inline answer error_answer(std::string text) {
  return {.type = answer::kind::error, .text = std::move(text)};
}

inline answer text_answer(std::string text) {
  return {.type = answer::kind::text, .text = std::move(text)};
}

}  // namespace redlatch::test
