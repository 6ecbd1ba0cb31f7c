#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <redlatch/connection.hpp>

namespace redlatch::detail {

/// One node's answer to a `store_request`.
struct node_result {
  std::size_t node = 0;
  reply answer{};
  /// Why the answer does not count, if it does not.
  std::optional<failure> error{};
  /// The node restarted so lately that it may have forgotten a holder.
  bool recently_restarted = false;
  /// One sending got no answer, so it may have run, or may run yet.
  bool may_have_run = false;
  /// It may have left the token on the node, as a holder or as a waiter.
  bool may_have_stored = false;
  /// One sending was refused or redirected because its slot is migrating, whatever came after.
  bool met_migration = false;
  /// A proxy said of one sending that it got no answer from the key's server.
  bool failed_behind_proxy = false;
  /// A slot is migrating, so the script ran without the lock's queue.
  bool ran_on_first_key = false;
  bool ready = false;

  [[nodiscard]] bool answer_is_yes() const noexcept {
    return answer.type == reply_type::integer || answer.type == reply_type::string;
  }
  [[nodiscard]] bool yes() const noexcept { return ready && !error && answer_is_yes(); }
  [[nodiscard]] bool no() const noexcept { return ready && !error && !answer_is_yes(); }

  /// An integer of an array answer, or 0.
  [[nodiscard]] std::int64_t field(std::size_t index) const noexcept {
    return index < answer.elements.size() ? answer.elements[index].integer : 0;
  }
};

}  // namespace redlatch::detail
