#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <redlatch/connection.hpp>
#include <redlatch/detail/quorum/quorum_count.hpp>

namespace redlatch::detail {

/// A Lua script, ready to send.
struct script {
  std::string source;
  std::string sha;
  /// The nodes that have been sent the source, and so probably know the script.
  node_set taught = 0;
};

/// What to do when a slot migration has parted a script's keys.
enum class when_split : std::uint8_t {
  wait,       ///< Try again until the deadline.
  first_key,  ///< Run on the first key alone.
  fail,
};

/// A watched key, as a transaction found it.
struct key_state {
  const reply& value;
  std::int64_t time_left;
};

/// One question for the nodes. Each answers yes with an integer or string, and no with an array or
/// nil.
struct call {
  /// A command. For a script, `EVALSHA`, its name, the number of keys and so on. For a transaction,
  /// just the key.
  command words{};
  script* code = nullptr;
  /// Makes this a transaction: given the key's state, it returns the write that means yes, or
  /// nothing for no. It may be called on another thread.
  std::function<command(const key_state&)> decide{};
  int slot = -1;
  when_split on_split = when_split::wait;
  /// False if running twice gives another answer, so that it must not be sent again.
  bool repeatable = true;
  /// A yes counts only once `min_replicas` have it.
  bool replicated = false;
  /// A no names only some of its keys, and is a yes for the others.
  bool batched = false;
  /// A yes makes a new holder, and so is worth less from a node that has just restarted.
  bool grants = false;
  /// A no can leave the token behind, too.
  bool queues = false;
};

}  // namespace redlatch::detail
