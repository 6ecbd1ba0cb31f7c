#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <redlatch/error.hpp>

namespace redlatch::detail::net {

/// Where a server listens. Port 0 means that `host` is the path of a Unix socket.
struct endpoint {
  std::string host{};
  std::uint16_t port = 0;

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
using trouble = std::optional<failure>;

inline failure system_failure(const char* action, int number) {
  return {errc::unavailable, action + (": " + std::generic_category().message(number))};
}

inline bool contains(std::string_view text, std::string_view part) noexcept {
  return text.find(part) != std::string_view::npos;
}

/// The value of a string of decimal digits, unless it is anything else or exceeds `most`.
inline std::optional<std::int64_t> parse_number(std::string_view digits, std::int64_t most) {
  if (digits.empty() || digits.size() > 18) {
    return std::nullopt;
  }
  std::int64_t value = 0;
  for (const char digit : digits) {
    if (digit < '0' || digit > '9') {
      return std::nullopt;
    }
    value = (value * 10) + (digit - '0');
  }
  return value <= most ? std::optional{value} : std::nullopt;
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

/// Foreign text, made short and safe for a log line.
inline std::string printable(std::string_view text) {
  constexpr std::size_t most = 200;
  std::string result{text.substr(0, most)};
  for (char& each : result) {
    each = each >= ' ' && each <= '~' ? each : '?';
  }
  return text.size() > most ? result + "..." : result;
}

}  // namespace redlatch::detail::net
