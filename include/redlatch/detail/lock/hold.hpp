#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/lock/validity.hpp>
#include <redlatch/detail/quorum/quorum_count.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/detail/util/uuid.hpp>
#include <redlatch/statistics.hpp>

// A client may have a million of each of these, so they are kept small.

namespace redlatch::detail {

/// A lock's definition. It never changes.
struct lock_spec {
  const kind* of = nullptr;
  std::string key;
  /// For several names: all of their keys, sorted.
  std::unique_ptr<const std::vector<std::string>> all_keys;
  std::chrono::milliseconds ttl{};
  /// For how long a hold is renewed: zero for a fixed lease, or `forever`.
  clock::duration renewed_for{};
  std::chrono::milliseconds min_hold{};
  retry_policy retry;
  /// Null for a step towards another lock, which users never see.
  group_counters* group = nullptr;
  std::uint32_t permits = 0;
  bool fenced = false;

  [[nodiscard]] std::span<const std::string> keys() const noexcept {
    return all_keys ? std::span{*all_keys} : std::span{&key, 1};
  }
};

using alarm_queue = std::multimap<clock::time_point, hold_ptr>;

/// The stop token of a hold, made when somebody asks for it.
struct loss_alarm {
  std::stop_source source;
  /// Guarded by the notifier's mutex.
  std::optional<alarm_queue::iterator> place;
};

/// The life of one token, from before its first request until its last release. A token is never
/// used again once a release of it has been sent, since that release might arrive at any time.
struct hold {
  static constexpr std::uint32_t unscheduled = UINT32_MAX;

  spec_ptr spec;
  uuid id{};
  /// The token of an adopted hold, in place of `id`.
  std::unique_ptr<const std::string> adopted;
  /// The only field that changes outside the reactor's mutex.
  validity term;
  clock::time_point acquired{};
  /// `never` while a renewal is in flight, and if there is to be none.
  clock::time_point renew_at = never;
  std::uint64_t fence = 0;
  std::unique_ptr<loss_alarm> alarm;
  /// The thread that holds it, if any, and a pointer that expires when that thread ends.
  std::thread::id thread;
  std::weak_ptr<const void> thread_life;
  /// Its index in the watchdog's schedule, from the grant until the hold ends.
  std::uint32_t place = unscheduled;
  /// The nodes where the token may be, as a holder or as a waiter.
  node_set reached = 0;
  /// Those that left a request unanswered, which may thus put it there at any time.
  node_set doubted = 0;
  std::uint32_t seat = 0;
  std::uint32_t leases = 0;
  std::uint32_t locks = 0;
  /// Requests in flight that may put the token on a node.
  std::uint32_t landing = 0;
  bool queued : 1 = false;
  bool retired : 1 = false;
  /// Handed over for a short time, and not yet stretched to the ttl.
  bool provisional : 1 = false;
  bool failing : 1 = false;
  bool reported_long : 1 = false;

  [[nodiscard]] bool active() const noexcept { return place != unscheduled; }
};

}  // namespace redlatch::detail
