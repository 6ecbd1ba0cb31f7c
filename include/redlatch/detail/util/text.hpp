#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace redlatch::detail {

inline constexpr std::string_view hex_digits = "0123456789abcdef";

/// A name in quotes, fit for a log line: control bytes are escaped and a long one is cut.
inline std::string in_quotes(std::string_view name) {
  constexpr std::size_t most = 120;
  std::string text = "\"";
  for (const char each : name.substr(0, most)) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte < 0x20 || byte == 0x7f || each == '"' || each == '\\') {
      text.append("\\x").append(1, hex_digits[byte / 16U]).append(1, hex_digits[byte % 16U]);
    } else {
      text += each;
    }
  }
  return text.append(name.size() > most ? "\"..." : "\"");
}

/// The start of every error message about a lock.
inline std::string about(std::string_view name, std::string_view servers) {
  return std::string{"redlatch: lock "}
      .append(in_quotes(name))
      .append(" on ")
      .append(servers)
      .append(": ");
}

/// The integer that is the whole of `text`.
inline std::optional<std::int64_t> parse_integer(std::string_view text) noexcept {
  std::int64_t value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec != std::errc{} || result.ptr != text.data() + text.size()) {
    return std::nullopt;
  }
  return value;
}

}  // namespace redlatch::detail
