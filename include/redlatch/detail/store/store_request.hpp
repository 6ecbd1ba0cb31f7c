#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <redlatch/connection.hpp>

namespace redlatch::detail {

/// A Lua script, ready to send.
struct script {
  std::string source;
  std::string sha;
  /// One bit for each node that has been sent the source, and so probably knows the script.
  std::uint32_t loaded_on = 0;
};

/// What to do when a slot migration has put a script's keys on two servers.
enum class on_migration : std::uint8_t {
  wait,       ///< Try again until the deadline.
  first_key,  ///< Run on the first key alone.
  fail,
};

/// One request for the nodes. Each answers yes with an integer or string, and no with an array or
/// nil.
struct store_request {
  /// Usually one. If there is a `code`, the first is its `EVALSHA`.
  std::vector<command> commands{};
  script* code = nullptr;
  /// As `request::follow_up`. It may be called on another thread.
  std::function<std::vector<command>(std::span<const reply>)> follow_up{};
  /// Makes the answer from the replies, if it is not just the first of them. No answer means that a
  /// watched key changed, and that the request should run again.
  std::function<std::optional<reply>(std::span<const reply>)> read_answer{};
  /// Makes the request whose `follow_up` and `read_answer` a node gets after it has answered `OOM`.
  std::function<store_request()> when_full{};
  int slot = -1;
  on_migration during_migration = on_migration::wait;
  /// False if running twice gives another answer, so that it must not be sent again.
  bool idempotent = true;
  /// A yes counts only once `min_replicas` have it.
  bool replicated = false;
  /// A no names only some of its keys, and is a yes for the others.
  bool batched = false;
  /// A yes makes a new holder, and so is worth less from a node that has just restarted.
  bool creates_holder = false;
  /// A no can leave the token behind, too.
  bool may_enqueue = false;
  /// Send the script's source, because there may be no second chance after `NOSCRIPT`.
  bool use_eval = false;
  /// As in `request`.
  bool leaves_token = false;
  bool removes_late_token = false;
  std::optional<clock::duration> answer_time{};
};

/// For each key of a `batched` request, whether the answer to it says no.
inline std::vector<bool> refused_keys(const reply& answer, std::size_t count) {
  const bool is_no = answer.type == reply_type::array || answer.type == reply_type::nil;
  std::vector<bool> refused(count, is_no && answer.elements.empty());
  for (const reply& each : answer.elements) {
    if (static_cast<std::uint64_t>(each.integer) < count) {
      refused[static_cast<std::size_t>(each.integer)] = true;
    }
  }
  return refused;
}

}  // namespace redlatch::detail
