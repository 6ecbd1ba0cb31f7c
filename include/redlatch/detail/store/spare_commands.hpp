#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <redlatch/reply.hpp>

namespace redlatch::detail {

/// Keeps the memory of a few long commands for the next ones. Before glibc allocates 1 KiB or more,
/// it merges all small free blocks. A new vector for each batch would thus slow every allocation.
/// `command` is a public type, so it cannot use the `block_cache`.
class spare_commands {
 public:
  /// An empty command with room for this many words.
  command take(std::size_t words) {
    command made;
    if (is_worth_keeping(words) && !spare_.empty()) {
      made = std::move(spare_.back());
      spare_.pop_back();
    }
    made.reserve(words);
    return made;
  }

  /// Takes a command that is no longer needed.
  void give_back(command used) {
    if (is_worth_keeping(used.capacity()) && spare_.size() < most_kept) {
      used.clear();
      spare_.push_back(std::move(used));
    }
  }

 private:
  static constexpr std::size_t most_kept = 4;

  static constexpr bool is_worth_keeping(std::size_t words) noexcept {
    return words >= 30 && words <= 1000;
  }

  std::vector<command> spare_;
};

}  // namespace redlatch::detail
