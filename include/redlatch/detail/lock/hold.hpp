#pragma once

#include <cassert>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include <redlatch/detail/lock/owner.hpp>
#include <redlatch/detail/lock/validity.hpp>
#include <redlatch/detail/quorum/node_group.hpp>
#include <redlatch/detail/store/lock_spec.hpp>
#include <redlatch/detail/util/block_cache.hpp>

namespace redlatch::detail {

/// What tells a holder of a loss. The runtime derives from it to add a stop token.
struct loss_signal {
  using queue = std::multimap<clock::time_point, hold_ptr>;

  loss_signal() = default;
  loss_signal(const loss_signal&) = delete;
  loss_signal& operator=(const loss_signal&) = delete;
  virtual ~loss_signal() = default;

  /// Where it is in the `expiry_queue`.
  queue* queued_in = nullptr;
  queue::iterator position;
};

/// A hold only ever moves down this list, and may skip a phase.
enum class hold_phase : std::uint8_t {
  acquiring,  ///< Requests may put its token on the nodes.
  held,       ///< The renewer has it.
  ended,      ///< Lost, or about to be released.
  retired,    ///< Released or detached. Only releases may carry its token now.
};

/// The life of one token, from before its first request until its last release. A token is never
/// used again once a release of it has been sent, since that release might arrive at any time.
/// A client may have a million holds, so this is kept small.
struct hold : holder {
  static constexpr std::uint32_t not_in_heap = UINT32_MAX;

  /// Changes when a request has stored or renewed the token, perhaps behind an open release. It is
  /// here because it fits into the padding of `holder`.
  std::uint16_t token_writes = 0;
  /// The only field that changes outside the event loop.
  detail::validity validity;
  clock::time_point acquired{};
  /// `never` while a renewal is in flight, and if there is to be none.
  clock::time_point renew_at = never;
  std::uint64_t fence = 0;
  /// Made when somebody asks for the stop token.
  std::unique_ptr<loss_signal> signal;
  detail::owner owner;
  std::uint32_t heap_index = not_in_heap;
  /// The nodes where the token may be, as a holder or as a waiter.
  node_set maybe_stored_on = 0;
  /// Those that left a request unanswered, which may thus put it there at any time.
  node_set unanswered_on = 0;
  /// Those that have answered its latest release.
  node_set released_on = 0;
  /// How many leases and how many `lock()` calls keep it.
  std::uint32_t leases = 0;
  std::uint32_t locks = 0;
  /// Open requests that may put the token on a node.
  std::uint32_t requests_in_flight = 0;
  hold_phase phase = hold_phase::acquiring;
  /// It does not change once the hold has begun, so any thread may read it.
  bool wait_for_release = true;
  /// Handed over for less than the ttl, and no renewal has been confirmed yet.
  bool short_grant : 1 = false;
  /// Its last renewal failed.
  bool failing : 1 = false;
  /// A node refused that renewal, perhaps only because of another key in its batch.
  bool renewal_refused : 1 = false;
  bool reported_long : 1 = false;
  bool reentered : 1 = false;
  /// The user has had it, and it does not end by a roll-back or a downgrade.
  bool min_hold_applies : 1 = false;
  /// A sending of guarded commands got no answer, and may still arrive.
  bool guarded_in_doubt : 1 = false;
  /// It got in while its slot migrated, so its entry may still be in the queue.
  bool entry_left : 1 = false;
  /// Its keys may last for longer than the ttl: after an `extend`, also by the hold's last owner.
  bool extended : 1 = false;
  /// Its names were taken in separate requests, so one request may not reach them all.
  bool taken_apart : 1 = false;
  /// One of its names has been written back to a Redlock node, in a request of its own.
  bool repaired : 1 = false;

  /// Whether a late request or a grant could give the token the lock again, after this hold has
  /// ended. Its guarded commands could then run although others held the lock in between.
  [[nodiscard]] bool may_return() const noexcept {
    return unanswered_on != 0 || requests_in_flight > 0 || entry_left;
  }

  /// Whether its names were taken in one request, and that node has not passed the routing check.
  /// The node may then be a proxy that has put them all on the server of the first name.
  [[nodiscard]] bool routing_unchecked_on(std::size_t node) const noexcept {
    return spec->all_keys && !taken_apart && !has(spec->all_keys->routing_checked_on, node);
  }

  /// Records that a node has said yes to a request that stores the token. For several names that
  /// includes the routing check. After a repair it proves nothing, since a late request would find
  /// each name on its own server too.
  void note_routing_check_passed(std::size_t node) const noexcept {
    if (routing_unchecked_on(node) && !repaired) {
      spec->all_keys->routing_checked_on |= only(node);
    }
  }

  /// Whether a repair may have put names on servers of that node that one request does not reach.
  [[nodiscard]] bool needs_release_by_name_on(std::size_t node) const noexcept {
    return repaired && routing_unchecked_on(node);
  }

  /// For how long a release at `now` must leave the lock taken.
  [[nodiscard]] std::chrono::milliseconds min_hold_left(clock::time_point now) const noexcept {
    const auto left =
        min_hold_applies ? time_until(acquired + spec->min_hold, now) : clock::duration{};
    return std::chrono::ceil<std::chrono::milliseconds>(left);
  }

  [[nodiscard]] bool held() const noexcept { return phase == hold_phase::held; }
  [[nodiscard]] bool retired() const noexcept { return phase == hold_phase::retired; }
  [[nodiscard]] bool referenced() const noexcept { return leases + locks > 0; }

  void enter(hold_phase next) noexcept {
    // A hold is never released while the renewer still has it.
    assert(next > phase && (next == hold_phase::ended) == held());
    phase = next;
  }
};

/// A hold with a new token.
inline hold_ptr new_hold(node_group& nodes, spec_ptr spec) {
  auto made = make_cached<hold>();
  made->id = nodes.random<uuid>();
  nodes.longest_ttl = std::max<clock::duration>(nodes.longest_ttl, spec->ttl);
  made->spec = std::move(spec);
  return made;
}

}  // namespace redlatch::detail
