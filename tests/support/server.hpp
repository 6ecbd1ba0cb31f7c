#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/admin.hpp"
#include "support/certificates.hpp"

namespace redlatch::test {

enum class server_mode { standalone, cluster, sentinel };

struct server_options {
  /// Lines for the end of the configuration file, such as `"maxmemory 2mb"`.
  std::vector<std::string> config{};
  /// The default user's password. `url()` and `call` use it.
  std::string password{};
  /// Speak TLS on `port()`. Add `"tls-auth-clients yes"` to demand client certificates.
  std::optional<identity> tls{};
  /// Also listen on `socket_path()`.
  bool unix_socket = false;
  /// Also listen on `::1`.
  bool ipv6 = false;
  server_mode mode = server_mode::standalone;
};

/// A real server on a free loopback port, with no persistence. The program is the one that
/// `REDLATCH_SERVER` names, or `redis-server`. It answers when the constructor returns.
/// Any thread may call any member. Failures throw `std::runtime_error`.
class server {
 public:
  explicit server(server_options options = {});
  server(server&& other) noexcept;
  server& operator=(server&& other) noexcept;
  ~server();

  /// The port for clients. It stays the same across restarts.
  [[nodiscard]] int port() const;
  /// A port without TLS: `port()` itself, or a side port of a TLS server.
  [[nodiscard]] int plain_port() const;
  /// `127.0.0.1:port`.
  [[nodiscard]] std::string address() const;
  /// A URL with what a client needs to get in, and with `query`, such as `"io_timeout=1s"`.
  [[nodiscard]] std::string url(const std::string& query = {}) const;
  [[nodiscard]] std::string socket_path() const;
  /// What the server has logged since it last started.
  [[nodiscard]] std::string log() const;

  /// Stops the process: connections are still accepted, but nothing is answered.
  void freeze();
  void thaw();
  /// Ends the process with SIGKILL.
  void kill();
  /// Kills the process if it runs, and starts it without its keys. It keeps its configuration.
  void restart();
  /// The same, with the keys that it has now or, if it is not up, with those last saved.
  void restart_with_data();
  /// Neither killed nor frozen.
  [[nodiscard]] bool up() const;

  /// Runs a command on a connection that is kept between calls. An error reply throws.
  answer call(const words& command) const;  // NOLINT(modernize-use-nodiscard): often run for effect
  /// The same, but an error reply is returned.
  [[nodiscard]] answer try_call(const words& command) const;
  /// A new connection, logged in.
  [[nodiscard]] admin_connection connect() const;

  /// The keys that match, sorted.
  [[nodiscard]] std::vector<std::string> keys(const std::string& pattern = "*") const;
  /// One field of `INFO`, or an empty string.
  [[nodiscard]] std::string info(const std::string& field) const;
  /// How often a command, such as `"evalsha"`, has run. Calls from scripts count too.
  [[nodiscard]] long long calls(const std::string& command) const;
  /// The same for all commands but `INFO` and `CONFIG`, which counting and resetting use.
  [[nodiscard]] long long total_calls() const;
  void reset_calls() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// Quotes any text as one word of a configuration line.
std::string config_word(const std::string& text);

/// `redis[s]SUFFIX://[:password@]REST[?query]`, for servers that were started with `options`.
std::string url_for(const server_options& options, const std::string& suffix,
                    const std::string& rest, const std::string& query);

}  // namespace redlatch::test
