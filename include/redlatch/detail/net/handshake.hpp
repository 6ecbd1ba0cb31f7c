#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/resp.hpp>
#include <redlatch/detail/net/routing/replies.hpp>
#include <redlatch/detail/net/settings.hpp>
#include <redlatch/detail/net/stream.hpp>
#include <redlatch/detail/util/server_info.hpp>

namespace redlatch::detail::net {

/// Whether a proxy such as twemproxy would close the connection on this command of ours.
inline bool breaks_strict_proxy(const command& words) {
  const std::initializer_list<std::string_view> names{"CLUSTER", "CONFIG",  "EXEC", "HELLO", "INFO",
                                                      "MULTI",   "PUBLISH", "ROLE", "SCAN",  "TIME",
                                                      "UNWATCH", "WAIT",    "WATCH"};
  return !words.empty() && std::ranges::find(names, words.front()) != names.end();
}

/// An error reply to `AUTH`, fit for a message. A server may repeat the arguments of a command,
/// also in part, so the text ends before a quotation mark or the start of the password.
inline std::string without_password(std::string_view error, std::string_view password) {
  const std::size_t start =
      password.empty() ? std::string_view::npos : error.find(password.substr(0, 4));
  return printable(error.substr(0, std::min(start, error.find_first_of("'\"`"))));
}

/// Logs in, checks that the server is what the URL says, and selects the database.
class handshake {
 public:
  struct plan {
    credentials login{};
    /// Waits for the reply to a `PING` before it sends a command that a proxy may not know.
    bool ping_first = false;
    /// Leaves out the commands that would make a strict proxy hang up.
    bool strict_proxy = false;
    bool check_eviction = false;
  };

  /// Writes all the commands at once, unless the plan says otherwise.
  handshake(connection_settings& settings, plan wanted, stream& output)
      : settings_{&settings}, plan_{std::move(wanted)}, output_{&output} {
    if (!is_empty(plan_.login)) {
      send(step::auth, auth_command(plan_.login));
    }
    if (plan_.ping_first) {
      send(step::ping, {"PING"});
    } else {
      send_questions();
    }
  }

  [[nodiscard]] bool done() const noexcept { return awaited_.empty(); }
  /// What is unsafe about the server's settings, or nothing.
  [[nodiscard]] const std::string& warning() const noexcept { return warning_; }

  /// Whether the next reply is to a command that locks can do without.
  [[nodiscard]] bool awaits_optional_reply() const noexcept {
    return !done() && (awaited_.front() == step::hello || awaited_.front() == step::role ||
                       awaited_.front() == step::info);
  }

  /// Checks the next reply.
  maybe_failure accept(const reply& answer) {
    const step asked = awaited_.front();
    awaited_.pop_front();
    if (is_error(answer, error_kind::no_login)) {
      return failure{errc::authentication, "wants a password; " + where_to_log_in()};
    }
    // A proxy may refuse `ROLE` and `INFO` for good. `BUSY` is temporary, so it fails this attempt.
    const bool needed =
        (asked != step::role && asked != step::info) || has_code(answer.text, "BUSY");
    if (needed &&
        (is_error(answer, error_kind::not_ready) || is_error(answer, error_kind::proxy_failure))) {
      return failure{errc::unavailable, quoted(asked, answer)};
    }
    switch (asked) {
      case step::auth:
        return check_auth(answer);
      case step::ping:
        send_questions();
        break;
      case step::hello:
        return check_hello(answer);
      case step::role:
        // A proxy may know neither `HELLO` nor `ROLE`, and is then trusted.
        return answer.elements.empty() ? std::nullopt : check_role(answer.elements[0].text);
      case step::select:
        return check_select(answer);
      case step::slots:
        return check_cluster(answer);
      case step::info:
        warning_ = eviction_warning(answer.text);
        break;
    }
    return std::nullopt;
  }

 private:
  enum class step : std::uint8_t { auth, ping, hello, role, select, slots, info };

  void send(step which, const command& words) {
    if (!plan_.strict_proxy || !breaks_strict_proxy(words)) {
      awaited_.push_back(which);
      output_->write(words);
    }
  }

  void send_questions() {
    // Unlike ROLE and INFO, HELLO needs no ACL permission.
    send(step::hello, {"HELLO", "2"});
    if (settings_->database != 0) {
      send(step::select, {"SELECT", std::to_string(settings_->database)});
    }
    if (!settings_->cluster_ids.empty()) {
      send(step::slots, {"CLUSTER", "SLOTS"});
    }
    if (plan_.check_eviction) {
      send(step::info, {"INFO", "memory"});
    }
  }

  [[nodiscard]] std::string quoted(step asked, const reply& answer) const {
    return asked == step::auth ? without_password(answer.text, plan_.login.password)
                               : printable(answer.text);
  }

  [[nodiscard]] std::string where_to_log_in() const {
    if (settings_->role == server_role::sentinel) {
      return "check sentinel_user and sentinel_password";
    }
    return settings_->logins.fetched() ? "check what credentials or password_file gives"
                                       : "check the user and password in the URL";
  }

  [[nodiscard]] bool takes_any_node() const noexcept {
    return settings_->role == server_role::cluster_node ||
           settings_->role == server_role::any_data_server;
  }

  static failure not_redis() { return {errc::protocol, "does not answer as Redis does"}; }

  static failure mismatch(const char* text) { return {errc::invalid_argument, text}; }

  [[nodiscard]] maybe_failure check_auth(const reply& answer) const {
    if (answer.type != reply_type::error) {
      return answer.type == reply_type::string ? maybe_failure{} : not_redis();
    }
    if (!is_about_login(answer.text)) {
      return failure{errc::unavailable, "did not take the login: " + quoted(step::auth, answer)};
    }
    const char* cause = "refused the login; ";
    if (has_code(answer.text, "WRONGPASS")) {
      cause = "refused the user or password (WRONGPASS); ";
    } else if (has_code(answer.text, "ERR AUTH")) {
      cause = "has no password set, but was given one; ";
    }
    return failure{errc::authentication, cause + where_to_log_in()};
  }

  [[nodiscard]] maybe_failure check_select(const reply& answer) const {
    if (answer.type != reply_type::error) {
      return std::nullopt;
    }
    const std::string text = "cannot select database " + std::to_string(settings_->database) +
                             ": " + printable(answer.text);
    if (is_error(answer, error_kind::denied)) {
      return failure{errc::permission, text + "; allow +select, or use database 0"};
    }
    return has_code(answer.text, "ERR")
               ? failure{errc::invalid_argument, text + "; use database 0, or another that it has"}
               : failure{errc::unavailable, text};
  }

  // If a node of another Cluster has taken over the address, it would grant our locks a second
  // time.
  [[nodiscard]] maybe_failure check_cluster(const reply& answer) const {
    if (answer.type == reply_type::error) {
      return failure{errc::unavailable, "refused CLUSTER SLOTS: " + printable(answer.text)};
    }
    return share_a_node(parse_node_ids(answer), settings_->cluster_ids) ? maybe_failure{}
                                                                        : other_cluster();
  }

  maybe_failure check_hello(const reply& answer) {
    if (answer.type == reply_type::error) {
      send(step::role, {"ROLE"});
      return std::nullopt;
    }
    if (field_of(answer, "server").empty()) {
      return not_redis();
    }
    // The opposite proves nothing: some hosted Clusters say "standalone".
    const std::string_view mode = field_of(answer, "mode");
    if (mode == "cluster" && !takes_any_node()) {
      return mismatch("is a Cluster node; use a redis+cluster:// URL");
    }
    return check_role(mode == "sentinel" ? mode : field_of(answer, "role"));
  }

  [[nodiscard]] maybe_failure check_role(std::string_view role) const {
    const server_role expected = settings_->role;
    if (role.empty() || (expected == server_role::sentinel && role == "sentinel")) {
      return std::nullopt;
    }
    if (expected == server_role::sentinel) {
      return mismatch(
          "is not a Sentinel; name the Sentinels, usually on port 26379, or use a redis:// URL");
    }
    if (role == "sentinel") {
      return mismatch("is a Sentinel; use a redis+sentinel://host:port/master-name URL");
    }
    if ((role != "replica" && role != "slave") || takes_any_node()) {
      return std::nullopt;
    }
    // Even at first contact this may pass: a hosted service's address lags behind a failover.
    return failure{errc::unavailable,
                   expected == server_role::single
                       ? "is a replica; if it stays one, use its master's address, or a "
                         "redis+sentinel:// URL"
                       : "is now a replica"};
  }

  connection_settings* settings_;
  plan plan_;
  stream* output_;
  std::deque<step> awaited_;
  std::string warning_;
};

}  // namespace redlatch::detail::net
