#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/detail/api/handles.hpp>
#include <redlatch/detail/store/kinds.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/detail/util/uuid.hpp>
#include <redlatch/options.hpp>
#include <redlatch/statistics.hpp>

namespace redlatch::detail {

// Dead waiters delay the others by at most 4.5 s, however many they are. Each counts as alive for
// 2 s after its last request, the last of them keeps a grant for `longest_grant`, and a live waiter
// looks within `poll_interval`.
inline constexpr std::chrono::milliseconds longest_grant{2000};
inline constexpr std::chrono::milliseconds poll_interval{500};

/// What only a lock of several names has.
struct key_set {
  /// Sorted.
  std::vector<std::string> keys;
  /// One bit for each node that has passed the routing check: each name was read back there after
  /// one request wrote them all. Any other node may be a proxy that routes by the first key.
  mutable std::uint32_t routing_checked_on = 0;
};

// A client may have a million of each of these structs, so they are kept small.

/// A `retry_policy` in half the space.
struct retry_delays {
  using delay = std::chrono::duration<std::uint32_t, std::milli>;

  static retry_delays of(const retry_policy& given) noexcept {
    const std::chrono::milliseconds longest = delay::max();
    return {std::min(given.min_delay, longest), std::min(given.max_delay, longest)};
  }

  delay min_delay{};
  delay max_delay{};
};

/// What a lock object was made with.
struct lock_spec {
  /// Unlike its address, this never passes to a later lock object. It is 0 for a placeholder.
  std::uint64_t id = 0;
  std::string key;
  /// For several names. `key` is the first of them.
  std::unique_ptr<const key_set> all_keys;
  std::chrono::milliseconds ttl{};
  /// For how long a hold is renewed: zero for a fixed lease, or `forever`.
  clock::duration renewed_for{};
  std::chrono::milliseconds min_hold{};
  /// For the mutex of a key of `once`: how long the record of an unfinished attempt stays. It is
  /// set by `start_claim`, which comes before any hold.
  mutable std::chrono::milliseconds record_ttl{};
  retry_delays retry;
  /// Null for a placeholder of a `multi_mutex`, which users never see.
  group_counters* group = nullptr;
  std::uint32_t permits = 0;
  detail::kind kind = kind::mutex;
  bool fenced : 1 = false;
  bool reentrant : 1 = false;
  bool wait_for_release : 1 = true;
  /// Its waiters stand in a queue on the server, and a release hands the lock to the first.
  bool uses_queue : 1 = false;
  bool outlast_outages : 1 = false;
  /// `lock()` has been called, so a thread may have left it locked.
  mutable std::atomic<bool> ever_locked = false;

  [[nodiscard]] const kind_traits& traits() const noexcept { return traits_of(kind); }

  /// How long a hand-over lasts until the new holder extends it, unless that holder asks for less.
  [[nodiscard]] std::chrono::milliseconds usual_grant() const noexcept {
    return std::min(ttl, longest_grant);
  }

  /// Whether a wait of this length goes on after `outage_timeout`.
  [[nodiscard]] bool outlasts_outages_in(clock::duration wait) const noexcept {
    return outlast_outages && wait == forever;
  }

  [[nodiscard]] std::span<const std::string> keys() const noexcept {
    return all_keys ? std::span{all_keys->keys} : std::span{&key, 1};
  }
};

/// Whether two specs are one lock, in one mode.
inline bool same_lock(const lock_spec& a, const lock_spec& b) noexcept {
  return &a == &b || (a.kind == b.kind && std::ranges::equal(a.keys(), b.keys()));
}

/// Whether two locks keep their holders alike, so that on one name they wait for each other.
inline bool same_storage(const lock_spec& a, const lock_spec& b) noexcept {
  return a.traits().stored_as == b.traits().stored_as;
}

/// Who a holder or a waiter is to the servers.
struct holder {
  spec_ptr spec;
  uuid id{};
  /// The token of an adopted hold, in place of `id`.
  std::unique_ptr<const std::string> adopted_token;
  /// For a semaphore over Redlock; otherwise 0.
  std::uint32_t permit_number = 0;
  /// The length of grant that its queue entry asks for, or 0 if it has no entry anywhere.
  std::uint16_t grant_ms = 0;

  [[nodiscard]] bool may_be_queued() const noexcept { return grant_ms != 0; }
};

}  // namespace redlatch::detail
