#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <thread>
#include <unordered_map>

#include <redlatch/detail/lock/hold.hpp>

namespace redlatch::detail {

/// A thread, told apart from later ones that get its id.
struct thread_identity {
  std::thread::id id;
  /// Expires when the thread ends. Empty from then on, as in the destructors of statics.
  std::weak_ptr<const void> life;

  static thread_identity current() {
    thread_local bool ending = false;
    struct heartbeat {
      std::shared_ptr<const void> alive = std::make_shared<char>();
      ~heartbeat() { ending = true; }
    };
    if (ending) {
      return {std::this_thread::get_id(), {}};
    }
    const thread_local heartbeat own;
    return {std::this_thread::get_id(), own.alive};
  }
};

/// Which thread holds what. There is one claim for each `lock()` and each thread-bound lease.
class owners {
 public:
  struct claim {
    hold_ptr of;
    /// The lock object of a `lock()`, or null for a lease.
    const lock_spec* via;
  };

  void add(const hold_ptr& of, const lock_spec* via) {
    claims_.emplace(hash(of->spec->key, of->thread), claim{of, via});
  }

  /// A claim of `thread` on `key` that passes the test, or null.
  template <class Test>
  const claim* find(std::string_view key, const thread_identity& thread, Test test) {
    const auto found = locate(key, thread.id, [&](const claim& each) {
      const bool same_life = !each.of->thread_life.expired() || thread.life.expired();
      return same_life && test(each);
    });
    return found == claims_.end() ? nullptr : &found->second;
  }

  /// Removes one claim on a hold, and says whether there was one.
  bool remove(const hold& of, bool by_lease, const lock_spec* via = nullptr) {
    const auto found = locate(of.spec->key, of.thread, [&](const claim& each) {
      return each.of.get() == &of && (each.via == nullptr) == by_lease &&
             (via == nullptr || each.via == via);
    });
    if (found == claims_.end()) {
      return false;
    }
    claims_.erase(found);
    return true;
  }

 private:
  using table = std::unordered_multimap<std::size_t, claim>;

  static std::size_t hash(std::string_view key, std::thread::id thread) noexcept {
    return std::hash<std::string_view>{}(key) ^ std::hash<std::thread::id>{}(thread);
  }

  template <class Test>
  table::iterator locate(std::string_view key, std::thread::id thread, Test test) {
    if (claims_.empty()) {
      return claims_.end();
    }
    // Not equal_range, which would walk every claim of a deep recursion.
    const std::size_t code = hash(key, thread);
    for (auto each = claims_.find(code); each != claims_.end() && each->first == code; ++each) {
      const hold& of = *each->second.of;
      if (of.thread == thread && of.spec->key == key && test(each->second)) {
        return each;
      }
    }
    return claims_.end();
  }

  table claims_;
};

}  // namespace redlatch::detail
