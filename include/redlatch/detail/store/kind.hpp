#pragma once

#include <string>
#include <string_view>

namespace redlatch::detail {

/// A kind of lock, as data. All holders of a name live in the one key of that name, so two kinds
/// can never hold it at once.
///
/// `store` and `rules` are Lua that says how holders are kept in that key. The scripts in
/// operations.hpp are built on the functions that they define:
///
///     objection(key, mode)        an error text if the key is of another kind, else nil
///     accepts(key, mode)          whether a waiter in this mode is of this kind
///     admits(key, mode)           whether one more holder in this mode may enter
///     put(key, token, mode, ms, absent)   adds a holder; `absent` says that there is no key yet
///     holds(key, token)           whether the token is a live holder
///     left(key, token)            a holder's time, in ms
///     expire(key, token, ms)      sets a holder's time; its first write must pass `maxmemory`
///     drop(key, token)            removes the token if it is a holder, and says whether it was
///
/// A `seated` kind also defines:
///
///     sit(key, token, mode, seat) gives a holder that seat and returns nil, or returns a free one
///     seated(key, token)          whether the holder has a seat
///
/// A kind that can be downgraded defines:
///
///     replace(key, token, mode, ms)   makes the token the only holder
struct kind {
  std::string_view name;
  /// The functions that it shares with other kinds: `sole_holder` or `lease_set`.
  std::string_view store;
  /// The rest of them.
  std::string_view rules;
  /// What a holder is to the store. A lock's number of permits, if any, is appended.
  std::string_view mode{};
  /// One holder at a time, and so it has fences.
  bool exclusive = true;
  /// The key is the token itself: `SET NX PX` acquires, and no script is needed.
  bool plain = false;
  /// A thread that holds it enters again at once.
  bool reentrant = false;
  /// Never passes a waiter, and so needs the one queue that Redlock lacks.
  bool strict_order = false;
  /// Over Redlock each holder wins a numbered seat, because counts do not add up across nodes.
  bool seated = false;
  /// For another library's format: what follows the UUID in a token, in place of the owner.
  std::string_view token_suffix{};
  /// For another library's format: where it announces releases. Waiters then do not queue.
  std::string (*release_channel)(std::string_view key) = nullptr;
};

/// Whether two kinds keep their holders alike, so that on one name they wait for each other.
constexpr bool same_store(const kind& a, const kind& b) noexcept {
  return a.store == b.store && a.rules == b.rules;
}

}  // namespace redlatch::detail
