#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace redlatch {

/// A distribution of durations over fixed buckets.
struct histogram {
  /// The buckets' upper bounds, inclusive.
  static constexpr std::array<std::chrono::microseconds, 14> bounds{
      std::chrono::microseconds{100}, std::chrono::microseconds{500}, std::chrono::milliseconds{1},
      std::chrono::milliseconds{5},   std::chrono::milliseconds{10},  std::chrono::milliseconds{50},
      std::chrono::milliseconds{100}, std::chrono::milliseconds{500}, std::chrono::seconds{1},
      std::chrono::seconds{5},        std::chrono::seconds{10},       std::chrono::seconds{30},
      std::chrono::seconds{60},       std::chrono::seconds{300}};

  /// How many fell in each bucket, not cumulative. The last is for those past every bound.
  std::array<std::uint64_t, bounds.size() + 1> buckets{};
  std::uint64_t count = 0;
  std::chrono::duration<double> sum{};

  /// Counts one duration.
  void add(std::chrono::nanoseconds value) noexcept {
    std::size_t index = 0;
    while (index < bounds.size() && value > bounds[index]) {
      ++index;
    }
    ++buckets[index];
    ++count;
    sum += value;
  }
};

/// What a client's locks have done. An attempt is one call that acquires, however long it waits;
/// it ends as one of the next five. Re-entry is not counted. A tick whose work throws counts as one
/// more attempt, and an error.
struct counters {
  std::uint64_t attempts = 0;
  std::uint64_t successes = 0;
  std::uint64_t busy = 0;       ///< Single tries that found the lock taken.
  std::uint64_t timeouts = 0;   ///< Waits that reached their deadline.
  std::uint64_t cancelled = 0;  ///< Waits that their stop token ended.
  std::uint64_t errors = 0;     ///< Attempts that threw.
  std::uint64_t renewals = 0;
  std::uint64_t renewal_failures = 0;
  std::uint64_t lost_leases = 0;
  std::uint64_t unconfirmed_releases = 0;
  std::uint64_t long_holds = 0;  ///< Holds that passed `client_options::long_hold`.
  std::uint64_t misuses = 0;     ///< See `event_type::misuse`.
  std::uint64_t current_holds = 0;
  histogram wait_time{};  ///< Of the successes.
  histogram hold_time{};  ///< Of the holds that have ended.
};

/// The counters of the locks with one `lock_options::group`.
struct group_counters : counters {
  std::string group{};
};

/// The totals of a client, and their parts.
struct statistics : counters {
  /// In order of name. The first, with an empty name, is for locks with no group.
  std::vector<group_counters> groups{};
  /// Events that `on_event` was too slow to be given.
  std::uint64_t dropped_events = 0;
};

namespace detail {

/// A field of `counters`, with what it is called as a metric.
struct counter_field {
  std::uint64_t counters::* member;
  const char* metric;
  const char* help;
};

inline constexpr std::array<counter_field, 13> counter_fields{{
    {&counters::attempts, "attempts_total", "Calls that tried to acquire a lock."},
    {&counters::successes, "successes_total", "Attempts that got the lock."},
    {&counters::busy, "busy_total", "Single tries that found the lock taken."},
    {&counters::timeouts, "timeouts_total", "Waits that reached their deadline."},
    {&counters::cancelled, "cancelled_total", "Waits ended by their stop token."},
    {&counters::errors, "errors_total", "Attempts that ended in an error."},
    {&counters::renewals, "renewals_total", "Renewals that were confirmed."},
    {&counters::renewal_failures, "renewal_failures_total", "Renewals that had to be retried."},
    {&counters::lost_leases, "lost_leases_total", "Holds that ended without a release."},
    {&counters::unconfirmed_releases, "unconfirmed_releases_total", "Releases with no answer."},
    {&counters::long_holds, "long_holds_total", "Holds that passed the long_hold threshold."},
    {&counters::misuses, "misuses_total", "Unlocks with nothing held, and unlocks left out."},
    {&counters::current_holds, "current_holds", "Holds that stand now."},
}};

}  // namespace detail
}  // namespace redlatch
