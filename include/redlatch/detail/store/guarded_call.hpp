#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/store/lock_spec.hpp>
#include <redlatch/detail/util/text.hpp>
#include <redlatch/reply.hpp>

// What both stores are asked, and what they answer, about guarded commands.
//
// A hold has one *receipt*, a key with the value `<number> <state><replies>`. Each sending of
// guarded commands has a new and larger number, and runs only if the receipt has a smaller one.

namespace redlatch::detail {

/// Guarded commands that have been checked.
struct guarded_batch {
  std::vector<command> commands;
  /// The keys that they name, each one once.
  std::vector<std::string> keys;
  /// How many of the commands, at the end, are the library's own.
  std::size_t own_commands = 0;
  bool read_only = true;
};

/// One sending of a batch.
struct guarded_call {
  std::uint64_t number = 0;
  /// Zero if the commands may run again, and need no receipt.
  std::chrono::milliseconds receipt_ttl{};
  /// Set for a commit: how long to leave the hold standing, for `min_hold`.
  std::optional<std::chrono::milliseconds> release_after{};
  bool hand_over = true;
};

/// How long a receipt stays if a sending may still be on its way. TCP gives up sooner than this.
inline constexpr std::chrono::minutes late_request_time{20};

/// A store says yes with one of these as the text, and the commands' replies as the elements. It
/// says no if the hold is gone.
namespace receipt_state {
inline constexpr std::string_view ran = "+";
/// The commands of a commit ran, but its release failed.
inline constexpr std::string_view not_released = "!";
/// The commands began to run, but their replies were not kept.
inline constexpr std::string_view no_replies = "?";
/// A service refused a part of a transaction, with the error in the one element. No receipt has it.
inline constexpr std::string_view partly_refused = "~";
/// That sending has not run, and now it never will.
inline constexpr std::string_view cancelled = "-";
}  // namespace receipt_state

inline std::string receipt_key(const holder& who) {
  return companion(who.spec->key, "receipt-" + to_text(who.id));
}

/// Takes one reply off the front of `text`, in the form that lua/encode_reply.lua writes. Empty if
/// it is malformed.
inline std::optional<reply> decode_reply(std::string_view& text, int depth = 0) {
  constexpr int max_depth = 16;
  std::string_view head = take_until(text, ' ');
  if (head.empty() || depth > max_depth) {
    return std::nullopt;
  }
  const char type = head.front();
  head.remove_prefix(1);
  const auto number = parse_integer(head);
  if (type == '_') {
    return reply{.type = reply_type::nil};
  }
  if (type == ':' && !head.empty()) {
    // Lua's nearest number to the largest integer is one past it.
    return reply{.type = reply_type::integer, .integer = number.value_or(INT64_MAX)};
  }
  const auto size = static_cast<std::size_t>(number.value_or(-1));
  if (size > text.size()) {
    return std::nullopt;
  }
  if (type != '*') {
    reply found{.type = type == '-' ? reply_type::error : reply_type::string,
                .text = std::string{text.substr(0, size)}};
    text.remove_prefix(size);
    return found;
  }
  reply list{.type = reply_type::array};
  while (list.elements.size() < size) {
    std::optional<reply> element = decode_reply(text, depth + 1);
    if (!element) {
      return std::nullopt;
    }
    list.elements.push_back(std::move(*element));
  }
  return list;
}

/// A store's yes, from the `<state><replies>` of a receipt.
inline reply decode_receipt(std::string_view text) {
  const std::string_view state = text.substr(0, 1);
  text.remove_prefix(state.size());
  reply answer{.type = reply_type::string, .text = std::string{state}};
  if (state != receipt_state::cancelled) {
    std::optional<reply> replies = decode_reply(text);
    answer.text = replies ? state : receipt_state::no_replies;
    answer.elements = replies ? std::move(replies->elements) : std::vector<reply>{};
  }
  return answer;
}

/// The `read_answer` of the scripts that answer with a receipt.
inline std::optional<reply> read_receipt(std::span<const reply> replies) {
  const reply& answer = replies.front();
  return answer.type == reply_type::string ? decode_receipt(answer.text) : answer;
}

}  // namespace redlatch::detail
