#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <redlatch/detail/lock/hold.hpp>

namespace redlatch::detail {

/// Which owner holds what. Each `lock()`, and each lease that counts as its thread's, has one entry
/// for every key of its lock.
class owned_holds {
 public:
  struct entry {
    hold_ptr hold;
    /// The `lock_spec::id` of a `lock()`'s lock object, which may be gone. It is 0 for a lease.
    std::uint64_t lock_object;
  };

  void add(const hold_ptr& hold, std::uint64_t lock_object) {
    if (entries_.size() >= sweep_at_) {
      sweep();
    }
    for (const std::string& key : hold->spec->keys()) {
      entries_.emplace(hash(key, hold->owner.id()), entry{hold, lock_object});
    }
  }

  /// An entry of `who` for `key` that passes the test, or null.
  template <class Test>
  const entry* find(std::string_view key, const owner& who, Test test) {
    const auto found = locate(key, who.id(), test);
    return found == entries_.end() ? nullptr : &found->second;
  }

  /// Undoes one `add`. The caller keeps the hold alive.
  void remove(const hold& hold, std::uint64_t lock_object) {
    for (const std::string& key : hold.spec->keys()) {
      const auto found = locate(key, hold.owner.id(), [&](const entry& each) {
        return each.hold.get() == &hold && each.lock_object == lock_object;
      });
      if (found != entries_.end()) {
        entries_.erase(found);
      }
    }
  }

  /// Undoes the `add` of every `lock()` of a hold.
  void remove_locks(const hold& hold) {
    const auto is_lock = [&](const entry& each) {
      return each.hold.get() == &hold && each.lock_object != 0;
    };
    while (const entry* found = find(hold.spec->key, hold.owner, is_lock)) {
      remove(hold, found->lock_object);
    }
  }

 private:
  using table = std::unordered_multimap<std::size_t, entry, std::hash<std::size_t>, std::equal_to<>,
                                        cached_allocator<std::pair<const std::size_t, entry>>>;

  static constexpr std::size_t first_sweep_at = 64;

  // Drops the `lock()`s that nobody can unlock any more, because their thread has ended. The
  // renewer does that for the holds that still stand. The table doubles between two sweeps, so the
  // cost of an `add` stays constant on average.
  void sweep() {
    std::erase_if(entries_, [](const table::value_type& each) {
      const auto& [hold, lock_object] = each.second;
      if (lock_object == 0 || hold->held() || !hold->owner.has_ended()) {
        return false;
      }
      hold->locks = 0;
      return true;
    });
    sweep_at_ = std::max(first_sweep_at, 2 * entries_.size());
  }

  static std::size_t hash(std::string_view key, std::uint64_t owner_id) noexcept {
    return std::hash<std::string_view>{}(key) ^ std::hash<std::uint64_t>{}(owner_id);
  }

  template <class Test>
  table::iterator locate(std::string_view key, std::uint64_t owner_id, Test test) {
    if (entries_.empty() || owner_id == 0) {
      return entries_.end();
    }
    // Not equal_range, which would walk every entry of a deep recursion.
    const std::size_t code = hash(key, owner_id);
    for (auto each = entries_.find(code); each != entries_.end() && each->first == code; ++each) {
      const entry& found = each->second;
      if (found.hold->owner.id() == owner_id &&
          std::ranges::binary_search(found.hold->spec->keys(), key) && test(found)) {
        return each;
      }
    }
    return entries_.end();
  }

  table entries_;
  std::size_t sweep_at_ = first_sweep_at;
};

}  // namespace redlatch::detail
