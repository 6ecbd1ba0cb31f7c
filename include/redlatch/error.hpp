#pragma once

#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

#include <redlatch/detail/os/platform.hpp>

namespace redlatch {

/// Why a call failed. "Someone else holds it" is not a failure: it is `false` or an empty optional.
enum class errc {
  unavailable = 1,   ///< No server, majority or replica confirmed in time. Trying again may work.
  timed_out,         ///< The lock stayed busy for the whole wait of a guard, `with_lock` or `once`.
  authentication,    ///< The server refused the user or password, or wants one.
  permission,        ///< The server's ACL denies a command or key.
  invalid_argument,  ///< A bad name, option or URL, or a URL that does not match its server.
  wrong_type,        ///< The key holds another kind of lock, or something that is no lock.
  lease_lost,        ///< The call needs a hold that has ended.
  would_deadlock,    ///< The thread would wait for a lock that it holds itself.
  unsupported,       ///< The kind, deployment, options or build cannot do this.
  forked,            ///< The client was made before `fork`. Make a new one in the child.
  out_of_memory,     ///< The server is at `maxmemory` and refuses new keys.
  protocol,          ///< The peer is not Redis, or its reply is malformed or past a limit.
  tls,               ///< A certificate, key or host name failed to load or to verify.
  server,            ///< Any other error reply.
  outcome_unknown,   ///< Guarded commands got no answer in time. They ran once, or not at all.
  conflict,          ///< A key of `once` came back with another fingerprint.
  closed,            ///< The client has been closed.
  cancelled,         ///< A wait that has no empty result to give was cancelled.
};

namespace detail {

/// An error before it is thrown: the thrower adds the lock and the servers. Never a password.
struct failure {
  errc code = errc::unavailable;
  std::string text{};

  /// Whether trying again may help.
  [[nodiscard]] bool transient() const noexcept { return code == errc::unavailable; }
};

class category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "redlatch"; }

  [[nodiscard]] std::string message(int value) const override {
    switch (static_cast<errc>(value)) {
      case errc::unavailable:
        return "unavailable";
      case errc::timed_out:
        return "timed out";
      case errc::authentication:
        return "authentication failed";
      case errc::permission:
        return "permission denied";
      case errc::invalid_argument:
        return "invalid argument";
      case errc::wrong_type:
        return "wrong type";
      case errc::lease_lost:
        return "lease lost";
      case errc::would_deadlock:
        return "would deadlock";
      case errc::unsupported:
        return "unsupported";
      case errc::forked:
        return "client used after fork";
      case errc::out_of_memory:
        return "server out of memory";
      case errc::protocol:
        return "protocol error";
      case errc::tls:
        return "TLS error";
      case errc::server:
        return "server error";
      case errc::outcome_unknown:
        return "outcome unknown";
      case errc::conflict:
        return "conflict";
      case errc::closed:
        return "client closed";
      case errc::cancelled:
        return "cancelled";
    }
    return "unknown error";
  }

  [[nodiscard]] std::error_condition default_error_condition(int value) const noexcept override {
    switch (static_cast<errc>(value)) {
      case errc::timed_out:
        return std::errc::timed_out;
      case errc::permission:
        return std::errc::permission_denied;
      case errc::invalid_argument:
        return std::errc::invalid_argument;
      case errc::would_deadlock:
        return std::errc::resource_deadlock_would_occur;
      case errc::unsupported:
        return std::errc::not_supported;
      case errc::out_of_memory:
        return std::errc::not_enough_memory;
      case errc::protocol:
        return std::errc::protocol_error;
      case errc::cancelled:
        return std::errc::operation_canceled;
      default:
        return {value, *this};
    }
  }
};

}  // namespace detail

/// The category of `errc`. A code that has an equivalent in `std::errc`, such as `timed_out`,
/// equals it.
REDLATCH_SHARED inline const std::error_category& error_category() noexcept {
  static const detail::category instance;
  return instance;
}

/// Lets an `errc` convert to a `std::error_code`.
inline std::error_code make_error_code(errc code) noexcept {
  return {static_cast<int>(code), error_category()};
}

/// Whether `code` is this error, whichever shared library made it.
inline bool operator==(const std::error_code& code, errc wanted) noexcept {
  // A library that exports only chosen symbols has its own copy of the category, so the addresses
  // may differ and we compare the names.
  return code.value() == static_cast<int>(wanted) &&
         std::string_view{code.category().name()} == error_category().name();
}

/// Whether these two are equivalent.
inline bool operator==(errc code, std::errc other) noexcept {
  return make_error_code(code) == other;
}

/// What redlatch throws. `what()` names the server, the lock, the cause and any remedy, and never
/// holds a password.
class REDLATCH_SHARED error : public std::system_error {
 public:
  error(errc code, const std::string& message);
};

// Otherwise <redlatch/src.hpp> has it, since it would add 4% to the compile time of every file.
#ifndef REDLATCH_COMPILED
inline error::error(errc code, const std::string& message)
    : system_error{make_error_code(code), message} {}
#endif

}  // namespace redlatch

template <>
struct std::is_error_code_enum<redlatch::errc> : std::true_type {};
