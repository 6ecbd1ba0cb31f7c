#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace redlatch {

/// What `client_options::on_event` reports.
enum class event_type {
  acquired,             ///< A hold began. `elapsed` is the wait.
  released,             ///< A hold ended by a confirmed release. `elapsed` is its length.
  release_unconfirmed,  ///< A release got no answer. It is retried until the key would expire.
  renewal_failed,       ///< A renewal failed and is being retried. Once per run of failures.
  lost,                 ///< A hold ended without a release.
  held_too_long,        ///< A hold passed `client_options::long_hold`. Once per hold.
  misuse,               ///< An `unlock()` by a thread that holds nothing, or a missing one.
  connected,            ///< A connection to `server` is ready.
  disconnected,         ///< A connection to `server` was lost or could not be made.
  timed_out,            ///< A wait reached its deadline. `elapsed` is the wait.
  error,                ///< An acquire, the work of a tick, or the login for `server` failed.
  warning,              ///< A setting of `server` breaks or weakens a promise.
};

/// One thing that happened. Fields that do not apply are empty.
struct event {
  event_type type{};
  std::string name{};    ///< The lock's name, without the key prefix.
  std::string group{};   ///< Its `lock_options::group`.
  std::string server{};  ///< The address, in events about a server.
  std::string detail{};  ///< The cause, in words.
  std::chrono::nanoseconds elapsed{};
  std::string token{};                           ///< The hold's token.
  std::uint64_t fence = 0;                       ///< The hold's fence, if it had one by then.
  std::chrono::system_clock::time_point time{};  ///< When it happened, by this machine's clock.
};

/// The enumerator's name, for logs.
constexpr std::string_view to_string(event_type type) noexcept {
  switch (type) {
    case event_type::acquired:
      return "acquired";
    case event_type::released:
      return "released";
    case event_type::release_unconfirmed:
      return "release_unconfirmed";
    case event_type::renewal_failed:
      return "renewal_failed";
    case event_type::lost:
      return "lost";
    case event_type::held_too_long:
      return "held_too_long";
    case event_type::misuse:
      return "misuse";
    case event_type::connected:
      return "connected";
    case event_type::disconnected:
      return "disconnected";
    case event_type::timed_out:
      return "timed_out";
    case event_type::error:
      return "error";
    case event_type::warning:
      return "warning";
  }
  return "unknown";
}

}  // namespace redlatch
