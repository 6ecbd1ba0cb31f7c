#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include <redlatch/detail/util/text.hpp>
#include <redlatch/error.hpp>

// The one place that reads the text of an error reply.
namespace redlatch::detail {

/// What an error reply says.
enum class error_kind : std::uint8_t {
  other,
  moved,            ///< Another Cluster node serves the slot.
  ask,              ///< Another Cluster node has the key, while its slot moves.
  migrating,        ///< The keys are on both sides of a slot migration.
  cross_slot,       ///< The keys are not in one slot.
  demoted,          ///< The server is not a master.
  not_ready,        ///< It cannot serve for now: loading, busy, unable to save, or over a limit.
  proxy_failure,    ///< A proxy got no answer from its server. The command may have run.
  no_script,        ///< The script is not in the server's cache.
  scripting_off,    ///< The server runs no Lua.
  unknown_command,  ///< The server or proxy lacks the command.
  no_login,         ///< The connection has not logged in, or its login has expired.
  wrong_login,      ///< The user or password is refused.
  denied,           ///< The ACL denies a command, key or channel.
  wrong_type,
  mismatch,  ///< From our scripts: the lock exists with other settings.
  out_of_memory,
};

/// Whether an error reply has this code. Servers reword their sentences, but not their codes. Redis
/// 6.2 wraps an error that arose inside a script, and every version wraps one that stopped `EXEC`.
constexpr bool has_code(std::string_view error, std::string_view code) noexcept {
  if (error.starts_with(code)) {
    return error.size() == code.size() || error[code.size()] == ' ';
  }
  if (!error.starts_with("ERR Error running script") && !error.starts_with("EXECABORT ")) {
    return false;
  }
  for (std::size_t at = error.find(code); at != std::string_view::npos;
       at = error.find(code, at + 1)) {
    const std::string_view after = error.substr(at + code.size());
    if ((error[at - 1] == ' ' || error[at - 1] == '-') && (after.empty() || after[0] == ' ')) {
      return true;
    }
  }
  return false;
}

/// For errors with no code of their own. Proxies and hosted services send many such.
inline error_kind kind_by_wording(std::string_view error) {
  const std::string text = lower_case(error.substr(0, 400));
  const auto says = [&text](std::initializer_list<std::string_view> parts) {
    return contains_any(text, parts);
  };
  // First, because the rest of this reply repeats the arguments, which may say anything.
  if (says({"unknown command", "unsupported command", "unknown subcommand"})) {
    return error_kind::unknown_command;
  }
  if (says({"non local key"})) {
    return error_kind::migrating;
  }
  if (says({"cannot be used with replica"})) {  // From `WAIT`.
    return error_kind::demoted;
  }
  if (says({"acl failure in script", "the user executing the script"})) {
    return error_kind::denied;
  }
  if (says({"lua", "scripting"}) && says({"disabled", "not enabled", "not supported"})) {
    return error_kind::scripting_off;
  }
  if (says({"out of memory"})) {
    return error_kind::out_of_memory;
  }
  if (says({"invalid password", "invalid username", "no password is set", "err auth "})) {
    return error_kind::wrong_login;
  }
  if (says({"upstream", "backend", "connection refused", "connection reset", "connection closed",
            "timed out", "timeout exceeded", "broken pipe", "host is down", "no route to host"})) {
    return error_kind::proxy_failure;
  }
  if (says({"max number of clients", "max concurrent", "too many connections", "too many requests",
            "requests limit", "request limit", "rate limit", "throttl", "try again", "temporar",
            "unavailable"})) {
    return error_kind::not_ready;
  }
  return error_kind::other;
}

inline error_kind kind_of_error(std::string_view error) {
  using enum error_kind;
  struct known_code {
    std::string_view code;
    error_kind kind;
  };
  for (const known_code& each :
       std::initializer_list<known_code>{{"MOVED", moved},           {"ASK", ask},
                                         {"TRYAGAIN", migrating},    {"CROSSSLOT", cross_slot},
                                         {"READONLY", demoted},      {"UNBLOCKED", demoted},
                                         {"MASTERDOWN", demoted},    {"REDIRECT", demoted},
                                         {"LOADING", not_ready},     {"BUSY", not_ready},
                                         {"CLUSTERDOWN", not_ready}, {"NOREPLICAS", not_ready},
                                         {"MISCONF", not_ready},     {"DENIED", not_ready},
                                         {"NOSCRIPT", no_script},    {"NOAUTH", no_login},
                                         {"WRONGPASS", wrong_login}, {"NOPERM", denied},
                                         {"WRONGTYPE", wrong_type},  {"MISMATCH", mismatch},
                                         {"OOM", out_of_memory}}) {
    if (has_code(error, each.code)) {
      return each.kind;
    }
  }
  return kind_by_wording(error);
}

/// Whether the keys of a command are on both sides of a slot migration.
inline bool is_migration_error(std::string_view error) {
  return kind_of_error(error) == error_kind::migrating;
}

/// Whether an error reply to `EXEC` says that Redis has dropped the transaction. After any other,
/// a service may have kept the `EXEC` from it. The connection then queues all later commands, and
/// they run at the next `EXEC` unless a watched key has changed.
inline bool discards_transaction(std::string_view error) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"EXECABORT", "MOVED", "ASK", "TRYAGAIN", "CROSSSLOT",
                                              "CLUSTERDOWN"},
      [error](std::string_view code) { return has_code(error, code); });
}

/// Whether an error reply to `AUTH` refuses the login. Any other says that the server, or a proxy,
/// could not check it just now.
inline bool is_about_login(std::string_view error) {
  const std::string text = lower_case(error.substr(0, 400));
  return contains_any(text, {"auth", "pass", "user", "token", "credential", "login", "perm",
                             "denied", "unknown command", "unsupported command"});
}

/// What an error reply means to the caller, and what they can do about it.
inline failure classify_error(std::string_view error) {
  // What follows "with args" repeats the arguments.
  const std::string text = printable(error.substr(0, error.find(", with args")), 300);
  const std::string lower = lower_case(text);
  const bool scripts = contains(lower, "'eval") || contains(lower, "`eval");
  const std::string remedy = scripts ? "; allow EVAL and EVALSHA, or set scripting=false" : "";
  switch (kind_of_error(error)) {
    case error_kind::moved:
    case error_kind::ask:
    case error_kind::migrating:
    case error_kind::demoted:
    case error_kind::not_ready:
    case error_kind::proxy_failure:
    case error_kind::no_script:
      return {errc::unavailable, text};
    case error_kind::cross_slot:
      return {errc::unsupported, text +
                                     "; the database is sharded, so give the keys one hash tag, "
                                     "as in key_prefix={locks}"};
    case error_kind::scripting_off:
      return {errc::unsupported, text + "; turn Lua on, or set scripting=false"};
    case error_kind::unknown_command:
      return {errc::unsupported, text + remedy};
    case error_kind::no_login:
    case error_kind::wrong_login:
      return {errc::authentication, text};
    case error_kind::denied:
      return {errc::permission, text + remedy};
    case error_kind::wrong_type:
      return {errc::wrong_type, text + "; use another name or key_prefix"};
    case error_kind::mismatch:
      return {errc::invalid_argument, text};
    case error_kind::out_of_memory:
      return {errc::out_of_memory, text + " (free some memory, or raise maxmemory)"};
    case error_kind::other:
      break;
  }
  return {errc::server, text};
}

}  // namespace redlatch::detail
