#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/testing/keyspace.hpp>
#include <redlatch/detail/util/text.hpp>

namespace redlatch::detail::testing {

/// A server's wall clock: the time since 1970.
using server_time = std::chrono::microseconds;
/// A command's name and arguments.
using word_span = std::span<const std::string>;

/// Thrown by a command to give an error reply. It never leaves the server.
struct command_error {
  std::string text;
};

[[noreturn]] inline void refuse(std::string text) { throw command_error{std::move(text)}; }
[[noreturn]] inline void refuse_syntax() { refuse("ERR syntax error"); }

inline reply nil_reply() { return {.type = reply_type::nil}; }
inline reply array_reply() { return {.type = reply_type::array}; }
inline reply string_reply(std::string text) {
  return {.type = reply_type::string, .text = std::move(text)};
}
inline reply error_reply(std::string text) {
  return {.type = reply_type::error, .text = std::move(text)};
}
template <std::integral Integer>
reply integer_reply(Integer value) {
  return {.type = reply_type::integer, .integer = static_cast<std::int64_t>(value)};
}

/// Whether a word is `keyword`, which is given in lower case, in any case.
constexpr bool is_keyword(std::string_view word, std::string_view keyword) noexcept {
  return std::ranges::equal(word, keyword, {}, [](char each) { return lower_case(each); });
}

/// An integer as Redis reads it, which allows no leading zero.
inline std::int64_t to_integer(std::string_view text,
                               const char* error = "ERR value is not an integer or out of range") {
  const auto value = parse_integer(text);
  if (!value || text.starts_with("-0") || (text.size() > 1 && text.front() == '0')) {
    refuse(error);
  }
  return *value;
}

/// The sum, or nothing if it overflows.
constexpr std::optional<std::int64_t> checked_sum(std::int64_t a, std::int64_t b) noexcept {
  using limits = std::numeric_limits<std::int64_t>;
  if (b > 0 ? a > limits::max() - b : a < limits::min() - b) {
    return std::nullopt;
  }
  return a + b;
}

/// A number as Redis 7.0 writes a score, or passes it from a script to a command.
inline std::string format_number(double number) {
  if (std::abs(number) < 1e17 && number == std::floor(number)) {
    return std::to_string(static_cast<std::int64_t>(number));
  }
  std::array<char, 32> text{};
  const int size = std::snprintf(text.data(), text.size(), "%.17g", number);
  return {text.data(), static_cast<std::size_t>(size)};
}

/// The half-open range that two inclusive indexes select. A negative one counts from the end.
inline std::pair<std::ptrdiff_t, std::ptrdiff_t> index_range(std::int64_t first, std::int64_t last,
                                                             std::size_t size) noexcept {
  const auto count = static_cast<std::int64_t>(size);
  first = std::clamp<std::int64_t>(first < 0 ? first + count : first, 0, count);
  last = std::min(last < 0 ? last + count : last, count - 1);
  return {first, std::max(first, last + 1)};
}

/// A message for the subscribers of a channel.
struct published_message {
  std::string channel;
  std::string text;
  bool sharded = false;  ///< Sent with `SPUBLISH`.
};

/// One run of a command: its words, and all that it may read and change.
struct command_call {
  word_span words;
  keyspace& keys;
  std::vector<published_message>& messages;
  server_time time;
  /// Set if the reply is a status. Only scripts can tell that from a bulk string.
  bool is_status = false;

  [[nodiscard]] std::int64_t now() const noexcept { return time.count() / 1000; }
  [[nodiscard]] const std::string& key() const noexcept { return words[1]; }
  [[nodiscard]] std::int64_t integer(std::size_t index) const { return to_integer(words[index]); }
  [[nodiscard]] std::string name() const { return lower_case(words[0]); }
  [[nodiscard]] stored_value* entry() const { return keys.find(key(), now()); }

  /// The key's value, or null if it is absent. Refuses a key of another type.
  template <class Value>
  [[nodiscard]] Value* find() const {
    stored_value* const found = entry();
    if (found != nullptr && !std::holds_alternative<Value>(found->data)) {
      refuse("WRONGTYPE Operation against a key holding the wrong kind of value");
    }
    return found != nullptr ? &std::get<Value>(found->data) : nullptr;
  }

  /// The same, but an absent key reads as an empty value.
  template <class Value>
  [[nodiscard]] const Value& read() const {
    static const Value empty;
    const Value* const found = find<Value>();
    return found != nullptr ? *found : empty;
  }

  /// The same, but an absent key is made. The caller must fill it.
  template <class Value>
  [[nodiscard]] Value& find_or_add() const {
    auto* const found = find<Value>();
    return found != nullptr ? *found : std::get<Value>(keys.put(key(), {.data = Value{}}).data);
  }

  /// Must follow a change to the key's value, and may destroy that value.
  void changed() const { keys.changed(key(), *entry()); }

  reply status(std::string text = "OK") {
    is_status = true;
    return string_reply(std::move(text));
  }

  [[noreturn]] void refuse_arity() const {
    refuse("ERR wrong number of arguments for '" + name() + "' command");
  }
};

/// Which of a command's words are keys.
enum class key_words : std::uint8_t { none, first, all, every_other };

/// A command that works on keys, and so is the same in a script and outside.
struct command_spec {
  std::string_view name;  ///< In lower case.
  /// The number of words, the name included. A negative one is a least number.
  int arity;
  reply (*run)(command_call&);
  key_words keys = key_words::first;
};

constexpr bool fits_arity(int arity, std::size_t words) noexcept {
  return arity < 0 ? std::cmp_greater_equal(words, -arity) : std::cmp_equal(words, arity);
}

}  // namespace redlatch::detail::testing
