#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/resp.hpp>
#include <redlatch/detail/net/stream.hpp>
#include <redlatch/detail/net/tls.hpp>
#include <redlatch/detail/os/random.hpp>

namespace redlatch::detail::net {

/// What the URL makes a server out to be.
enum class server_role : std::uint8_t { single, sentinel, monitored_master, cluster_node };

/// What all links to one group of servers share.
struct connection_settings {
  server_role role = server_role::single;
  std::string user{};
  std::string password{};
  int database = 0;
  std::chrono::milliseconds connect_timeout{};
  std::chrono::milliseconds io_timeout{};
  std::shared_ptr<const tls_context> tls{};
  std::shared_ptr<entropy> random = std::make_shared<entropy>();
  /// Handshakes that have succeeded. It numbers the links.
  std::uint64_t links = 0;
};

/// Logs in, checks that the server is what the URL says, and selects the database.
class handshake {
 public:
  /// Writes all the commands at once.
  void start(const connection_settings& settings, stream& output) {
    awaited_ = bit(step::hello);
    if (!settings.user.empty() || !settings.password.empty()) {
      awaited_ |= bit(step::auth);
      output.write(settings.user.empty() ? command{"AUTH", settings.password}
                                         : command{"AUTH", settings.user, settings.password});
    }
    // Unlike ROLE and INFO, HELLO needs no ACL permission.
    output.write({"HELLO", "2"});
    if (settings.database != 0) {
      awaited_ |= bit(step::select);
      output.write({"SELECT", std::to_string(settings.database)});
    }
  }

  [[nodiscard]] bool done() const noexcept { return awaited_ == 0; }

  /// Judges the next reply.
  maybe_failure accept(const connection_settings& settings, const reply& answer, stream& output) {
    if (is_error(answer, error_kind::not_ready)) {
      return failure{errc::unavailable, printable(answer.text)};
    }
    if (is_error(answer, error_kind::no_login)) {
      return failure{errc::authentication, "wants a password; " + where_to_log_in(settings)};
    }
    if (take(step::auth)) {
      return check_auth(settings, answer);
    }
    if (take(step::hello)) {
      if (answer.type != reply_type::error) {
        return check_hello(settings, answer);
      }
      awaited_ |= bit(step::role);
      output.write({"ROLE"});
      return std::nullopt;
    }
    if (take(step::select)) {
      return check_select(settings, answer);
    }
    take(step::role);
    // A proxy may know neither command, and is then taken on trust.
    return answer.elements.empty() ? std::nullopt : check_role(settings, answer.elements[0].text);
  }

 private:
  enum class step : std::uint8_t { auth, hello, select, role };

  static unsigned bit(step which) noexcept { return 1U << static_cast<unsigned>(which); }

  bool take(step which) noexcept {
    const bool awaited = (awaited_ & bit(which)) != 0;
    awaited_ &= ~bit(which);
    return awaited;
  }

  static std::string where_to_log_in(const connection_settings& settings) {
    return settings.role == server_role::sentinel ? "check sentinel_user and sentinel_password"
                                                  : "check the user and password in the URL";
  }

  static failure not_redis() { return {errc::protocol, "does not answer as Redis does"}; }

  static failure mismatch(const char* text) { return {errc::invalid_argument, text}; }

  /// Never quotes the server, which repeats the arguments of a command that it does not know.
  static maybe_failure check_auth(const connection_settings& settings, const reply& answer) {
    if (answer.type == reply_type::string) {
      return std::nullopt;
    }
    if (answer.type != reply_type::error) {
      return not_redis();
    }
    const char* cause = "refused the login; ";
    if (has_code(answer.text, "WRONGPASS")) {
      cause = "refused the user or password (WRONGPASS); ";
    } else if (has_code(answer.text, "ERR AUTH")) {
      cause = "has no password set, but was given one; ";
    }
    return failure{errc::authentication, cause + where_to_log_in(settings)};
  }

  static maybe_failure check_select(const connection_settings& settings, const reply& answer) {
    if (answer.type != reply_type::error) {
      return std::nullopt;
    }
    const std::string text = "cannot select database " + std::to_string(settings.database) + ": " +
                             printable(answer.text);
    if (is_error(answer, error_kind::denied)) {
      return failure{errc::permission, text + "; allow +select, or use database 0"};
    }
    return has_code(answer.text, "ERR")
               ? failure{errc::invalid_argument, text + "; use one that it has"}
               : failure{errc::unavailable, text};
  }

  static maybe_failure check_hello(const connection_settings& settings, const reply& answer) {
    const auto field = [&answer](std::string_view name) -> std::string_view {
      for (std::size_t at = 0; at + 1 < answer.elements.size(); at += 2) {
        if (answer.elements[at].text == name) {
          return answer.elements[at + 1].text;
        }
      }
      return {};
    };
    if (field("server").empty()) {
      return not_redis();
    }
    const std::string_view mode = field("mode");
    if (mode == "cluster" && settings.role != server_role::cluster_node) {
      return mismatch("is a Cluster node; use a redis+cluster:// URL");
    }
    if (mode == "standalone" && settings.role == server_role::cluster_node) {
      return mismatch("is not a Cluster node; use a redis:// URL");
    }
    return check_role(settings, mode == "sentinel" ? mode : field("role"));
  }

  static maybe_failure check_role(const connection_settings& settings, std::string_view role) {
    if (role.empty()) {
      return std::nullopt;
    }
    if (settings.role == server_role::sentinel) {
      return role == "sentinel" ? maybe_failure{}
                                : mismatch(
                                      "is not a Sentinel; name the Sentinels, usually on port "
                                      "26379, or use a redis:// URL");
    }
    if (role == "sentinel") {
      return mismatch("is a Sentinel; use a redis+sentinel://host:port/master-name URL");
    }
    if ((role != "replica" && role != "slave") || settings.role == server_role::cluster_node) {
      return std::nullopt;
    }
    if (settings.role == server_role::single && settings.links == 0) {
      return mismatch("is a replica; use its master's address, or a redis+sentinel:// URL");
    }
    return failure{errc::unavailable, "is now a replica"};
  }

  unsigned awaited_ = 0;
};

}  // namespace redlatch::detail::net
