#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/error.hpp>

namespace redlatch {

/// A command's name and arguments. Each is binary-safe.
using command = std::vector<std::string>;

/// The commands of one guarded call, as in `{{"GET", "left"}, {"INCR", "sold"}}`.
struct command_list : std::vector<command> {
  using vector::vector;
  command_list(std::vector<command> commands) noexcept : vector{std::move(commands)} {}

  /// One command needs two pairs of braces. A vector would take its words for a pair of iterators.
  command_list(const char*, const char*) = delete;
  command_list(char*, char*) = delete;
};

/// The limits of one call with guarded commands: how many commands, how many words in one of them
/// and in all of them, and how many bytes in all of those words.
inline constexpr std::size_t max_commands = 1000;
inline constexpr std::size_t max_command_words = 5000;
inline constexpr std::size_t max_total_words = 100'000;
inline constexpr std::size_t max_total_bytes = std::size_t{8} << 20U;

/// What became of a command.
enum class reply_type : std::uint8_t {
  not_sent,  ///< It certainly did not run.
  unknown,   ///< It got no answer, and may have run or may run yet.
  nil,
  integer,
  string,  ///< A bulk string or a status.
  error,   ///< The server's error reply, without the leading dash.
  array,
};

/// A server's answer to one command, or the reason that there is none.
struct reply {
  reply_type type = reply_type::not_sent;
  /// For `not_sent` and `unknown`. Only `unavailable` is worth another try.
  errc cause = errc::unavailable;
  std::int64_t integer = 0;
  /// The string, the error, or why there is no answer. Never a password.
  std::string text{};
  std::vector<reply> elements{};

  /// Whether the server said anything, if only an error.
  [[nodiscard]] bool answered() const noexcept {
    return type != reply_type::not_sent && type != reply_type::unknown;
  }
};

}  // namespace redlatch
