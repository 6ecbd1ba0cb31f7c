#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "faults/history.hpp"

namespace redlatch::faults {

enum class rule {
  exclusion,      ///< Valid exclusive holds never overlap.
  readers,        ///< No reader overlaps a writer.
  permits,        ///< A semaphore has no more holders than permits.
  fences,         ///< Each fence is above those of earlier holds.
  updates,        ///< A store that checks fences loses no update that it acknowledged.
  lost_for_good,  ///< A lost lease is never valid again.
  progress,       ///< Once faults stop, every thread gets every kind of lock.
  idle,           ///< Once faults stop, a free lock with a waiter is soon taken.
  needless_loss,  ///< No renewed hold is lost without a cause that the manual admits.
  done_twice,     ///< No guarded write is repeated or stale, and no key or tick is done twice.
  wrong_outcome,  ///< A job's caller is told the truth about what was stored.
  leftovers,      ///< Idle clients leave no key and no subscription.
};

struct violation {
  rule broken{};
  instant when{};
  std::string text{};
  name_set names = 0;
  /// The holds at fault, as indexes into the history.
  std::vector<std::size_t> holds{};
};

/// How long the server goes on counting a client that has died as a waiter.
inline constexpr clock::duration dead_waiter_time = 2s;
/// How long a free lock may have a waiter: a poll interval, and a second for a busy machine.
inline constexpr clock::duration longest_idle_time = 1500ms;
/// A busy machine can cost a hold with a shorter ttl, unseen. Such holds are not asked for a cause.
inline constexpr clock::duration shortest_reliable_ttl = 900ms;

/// Every broken rule, in order of time.
std::vector<violation> check(const history& past);

/// The violation in words, then the faults, lapses and holds around it.
std::string explain(const history& past, const violation& found);

}  // namespace redlatch::faults
