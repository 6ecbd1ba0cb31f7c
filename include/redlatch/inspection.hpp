#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace redlatch {

/// What a lock's key holds.
enum class lock_kind {
  none,       ///< Nothing: the lock is free.
  mutex,      ///< A `mutex`, or one of the kinds that share its key.
  read,       ///< The readers of a `shared_mutex`.
  write,      ///< Its writer.
  semaphore,  ///< The permits of a `semaphore`.
  redisson,   ///< A `redisson_mutex`, or Redisson's own `RLock`.
  foreign,    ///< A string that is no token of ours: another library's lock, or just data.
};

/// The enumerator's name.
constexpr std::string_view to_string(lock_kind kind) noexcept {
  switch (kind) {
    case lock_kind::none:
      return "none";
    case lock_kind::mutex:
      return "mutex";
    case lock_kind::read:
      return "read";
    case lock_kind::write:
      return "write";
    case lock_kind::semaphore:
      return "semaphore";
    case lock_kind::redisson:
      return "redisson";
    case lock_kind::foreign:
      return "foreign";
  }
  return "unknown";
}

/// One holder of a lock.
struct lock_owner {
  std::string token{};  ///< Empty for `lock_kind::foreign`, whose value may be anything.
  std::string owner{};  ///< What follows the token's `@`, if anything.
  std::optional<std::chrono::milliseconds> time_left{};  ///< Empty if it never expires.
};

/// A lock as the server saw it at one moment.
struct lock_info {
  std::string name{};  ///< Without the key prefix.
  lock_kind kind = lock_kind::none;
  std::vector<lock_owner> owners{};  ///< The first 1,000 to expire.
  /// Until the key expires. Empty if the lock is free, or if its key has no expiry.
  std::optional<std::chrono::milliseconds> time_left{};
  std::size_t waiters = 0;  ///< Queued on the server, with any that died and are not yet skipped.
  std::size_t permits = 0;  ///< A semaphore's size.
};

/// What `sweep` does with what it finds.
enum class sweep_mode {
  report,  ///< Nothing.
  remove,  ///< Deletes it, and wakes its waiters.
};

}  // namespace redlatch
