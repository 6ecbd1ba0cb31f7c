#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/util/redis_error.hpp>
#include <redlatch/reply.hpp>

// What all transactions share. Redis runs one as a whole or not at all. But a service in front of
// it, over a request limit, can refuse any one command and pass the others.

namespace redlatch::detail {

/// The first of the replies that is an error, or null.
inline const reply* first_error_of(std::span<const reply> replies) {
  const auto found = std::ranges::find(replies, reply_type::error, &reply::type);
  return found == replies.end() ? nullptr : &*found;
}

/// The second half of a request that says no. If nothing were written, a demoted master would be
/// believed, so this tries a write on a key that never exists. A Cluster's former master redirects
/// even reads, and needs none.
inline std::vector<command> refusal_commands(std::string_view key, bool cluster) {
  return {{"UNWATCH"}, cluster ? command{"UNWATCH"} : command{"DEL", absent_key(key)}};
}

/// How many commands `after_empty_transaction` adds.
inline constexpr std::size_t empty_transaction_size = 2;

/// Begins the first half of a request. It shows that `MULTI` is allowed, without which the writes
/// of the second half would run with no guard. It also ends a transaction that was left open.
inline std::vector<command> after_empty_transaction(std::initializer_list<command> reads) {
  std::vector<command> commands{{"MULTI"}, {"EXEC"}};
  commands.insert(commands.end(), reads);
  return commands;
}

/// The first error among replies that begin with such a first half, or null. The empty transaction
/// may be discarded: after an `ASK` it has an `ASKING` in it, which a full server refuses.
inline const reply* first_error_from_start(std::span<const reply> replies) {
  const bool ended = replies[0].type != reply_type::error && discards_transaction(replies[1].text);
  return first_error_of(replies.subspan(ended ? empty_transaction_size : 0));
}

/// Whether the replies to such a first half show that it found a transaction open, and ended it.
inline bool ended_open_transaction(std::span<const reply> replies) {
  const bool nested =
      replies[0].type == reply_type::error && kind_of_error(replies[0].text) == error_kind::other;
  return nested && (replies[1].type != reply_type::error || has_code(replies[1].text, "EXECABORT"));
}

/// The answer of a request that waits in an open transaction, and so may run yet.
inline reply left_in_transaction(const reply& said) {
  return {.type = reply_type::unknown,
          .text = "a transaction was left open: " + printable(said.text)};
}

/// The answer to one command whose reply is never a user's text. `QUEUED` then shows that a
/// transaction was left open.
inline reply first_unless_queued(std::span<const reply> replies) {
  return replies.front().text == "QUEUED" ? left_in_transaction(replies.front()) : replies.front();
}

}  // namespace redlatch::detail
