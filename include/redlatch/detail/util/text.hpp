#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace redlatch::detail {

inline constexpr std::string_view hex_digits = "0123456789abcdef";

constexpr bool contains(std::string_view text, std::string_view part) noexcept {
  return text.find(part) != std::string_view::npos;
}

constexpr bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [text](std::string_view part) { return contains(text, part); });
}

/// The parts, one after the other.
inline std::string concatenate(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) {
    text += part;
  }
  return text;
}

/// Lower case by ASCII rules, whatever the locale.
constexpr char lower_case(char letter) noexcept {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline std::string lower_case(std::string_view text) {
  std::string result{text};
  for (char& each : result) {
    each = lower_case(each);
  }
  return result;
}

/// Removes and returns the text before the first `separator`, and removes that too.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(head.size() < text.size() ? head.size() + 1 : head.size());
  return head;
}

/// A server's or a user's text, made short and safe for a log line.
inline std::string printable(std::string_view text, std::size_t most = 200) {
  std::string result{text.substr(0, most)};
  for (char& each : result) {
    each = each >= ' ' && each <= '~' ? each : '?';
  }
  return text.size() > most ? result + "..." : result;
}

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

/// The value of a string of decimal digits, unless it is anything else or exceeds `most`.
inline std::optional<std::int64_t> parse_number(std::string_view digits, std::int64_t most) {
  const auto value = digits.starts_with('-') ? std::nullopt : parse_integer(digits);
  return value && *value <= most ? value : std::nullopt;
}

}  // namespace redlatch::detail
