#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <redlatch/reply.hpp>

namespace redlatch::detail {

/// Keeps the memory of requests that have one command, for the next ones. `command` is a public
/// type with the standard allocator, so it cannot use the `block_cache`. Long commands matter most:
/// before glibc allocates 1 KiB or more, it merges all small free blocks, which slows the
/// allocations that follow.
class spare_commands {
 public:
  /// One empty command, with room for this many words.
  std::vector<command> take(std::size_t words) {
    auto& kept = is_long(words) ? long_ : short_;
    std::vector<command> made;
    if (kept.empty() || words > most_words) {
      made.emplace_back();
    } else {
      made = std::move(kept.back());
      kept.pop_back();
    }
    made.front().reserve(words);
    return made;
  }

  /// Takes the commands of a request that has ended.
  void give_back(std::vector<command> used) {
    if (used.capacity() != 1 || used.empty() || used.front().capacity() > most_words) {
      return;
    }
    const bool was_long = is_long(used.front().capacity());
    auto& kept = was_long ? long_ : short_;
    if (kept.size() < (was_long ? most_long : most_short)) {
      used.front().clear();
      kept.push_back(std::move(used));
    }
  }

 private:
  static constexpr std::size_t most_words = 1000;
  static constexpr std::size_t most_long = 4;
  static constexpr std::size_t most_short = 64;

  static constexpr bool is_long(std::size_t words) noexcept { return words >= 30; }

  std::vector<std::vector<command>> long_;
  std::vector<std::vector<command>> short_;
};

}  // namespace redlatch::detail
