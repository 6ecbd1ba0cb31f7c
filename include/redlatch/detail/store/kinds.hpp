#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <redlatch/detail/api/kind.hpp>

namespace redlatch::detail {

/// How holders are kept in a lock's key. All holders of a name are in that one key, so two storages
/// can never hold it at once. Each has a file in lua/storage/, which defines:
///
///     type_error(key, mode)              an error text if the key is of another kind, else nil
///     is_same_kind(key, mode)            whether a queued waiter in this mode is of this kind
///     has_room(key, mode)                whether one more holder in this mode may enter
///     holds(key, token)                  whether the token is a live holder
///     add_holder(key, token, mode, ms)
///     remove_holder(key, token)          says whether the token was a holder
///     ttl_of(key, token)                 a holder's time, in ms
///     set_ttl(key, token, ms)            its first write must be one that a full server allows
enum class storage : std::uint8_t { string_key, read_write_set, permit_set, redisson_hash };

inline constexpr std::size_t storage_count = 4;

/// What a kind of lock is.
struct kind_traits {
  std::string_view name;
  storage stored_as;
  /// What a holder is to the storage. A semaphore's number of permits is appended.
  std::string_view mode;
  /// One holder at a time, and so it has fences.
  bool exclusive = true;
  /// `SET NX PX` acquires it, and it can do without scripts.
  bool uses_set_nx = false;
  /// An owner that holds it enters again at once.
  bool reentrant = false;
  /// Nobody passes a waiter, so it needs the one queue that Redlock lacks.
  bool strict_order = false;
};

/// In the order of `kind`.
inline constexpr std::array<kind_traits, 8> kind_table{{
    {.name = "mutex", .stored_as = storage::string_key, .mode = "mutex", .uses_set_nx = true},
    {.name = "recursive_mutex",
     .stored_as = storage::string_key,
     .mode = "mutex",
     .uses_set_nx = true,
     .reentrant = true},
    {.name = "fair_mutex", .stored_as = storage::string_key, .mode = "mutex", .strict_order = true},
    {.name = "multi_mutex", .stored_as = storage::string_key, .mode = "mutex"},
    // If a reader could not enter again, it might queue behind a writer that waits for it.
    {.name = "shared_mutex",
     .stored_as = storage::read_write_set,
     .mode = "read",
     .exclusive = false,
     .reentrant = true},
    {.name = "shared_mutex", .stored_as = storage::read_write_set, .mode = "write"},
    {.name = "semaphore", .stored_as = storage::permit_set, .mode = "permits:", .exclusive = false},
    {.name = "redisson_mutex",
     .stored_as = storage::redisson_hash,
     .mode = "redisson",
     .reentrant = true},
}};

constexpr const kind_traits& traits_of(kind which) noexcept {
  return kind_table[static_cast<std::size_t>(which)];
}

}  // namespace redlatch::detail
