#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <redlatch/detail/util/text.hpp>
#include <redlatch/error.hpp>

namespace redlatch::detail::net {

/// The bytes of a `socket_address`, which can be compared.
using raw_address = std::string;

/// Where a server listens. Port 0 means that `host` is the path of a Unix socket.
struct endpoint {
  std::string host{};
  std::uint16_t port = 0;
  /// If set, the only one of the host's addresses to use.
  raw_address address{};

  bool operator==(const endpoint&) const = default;

  /// `host:port`, `[v6]:port` or the path.
  [[nodiscard]] std::string name() const {
    if (port == 0) {
      return host;
    }
    const bool v6 = host.find(':') != std::string::npos;
    return (v6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
  }
};

/// Empty if all went well.
using maybe_failure = std::optional<failure>;

inline failure system_failure(const char* action, int number) {
  return {errc::unavailable, action + (": " + std::generic_category().message(number))};
}

/// The port that `digits` names, or 0.
inline std::uint16_t parse_port(std::string_view digits) {
  return static_cast<std::uint16_t>(parse_number(digits, 65535).value_or(0));
}

/// Whether this could be a host name or an IP address.
inline bool is_host(std::string_view text) noexcept {
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%";
  return !text.empty() && text.size() <= 255 &&
         text.find_first_not_of(allowed) == std::string_view::npos;
}

}  // namespace redlatch::detail::net
