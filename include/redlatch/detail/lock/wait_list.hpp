#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/detail/lock/acquire_window.hpp>
#include <redlatch/detail/lock/hold.hpp>
#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail {

/// What a wait list needs of a waiter. Only `on_grant` can make it leave the list inside the call.
class waiter : public window_user {
 public:
  /// Asks the server for the lock, or does so again if it is asking now.
  virtual void poll() = 0;
  /// The server may have lost the queue, so it should take its place again. That is not urgent.
  virtual void rejoin() = 0;
  /// The lock was handed to this waiter at some time after `sent_at`.
  virtual void on_grant(clock::time_point sent_at) = 0;
  /// It cannot count on asking again soon, so it must give back a token that may have the lock.
  virtual void release_unanswered_token() = 0;
  /// The list's outage has begun.
  virtual void on_outage() = 0;
  [[nodiscard]] virtual const hold& identity() const = 0;
  /// Since when it has been asking, or `never`.
  [[nodiscard]] virtual clock::time_point asking_since() const = 0;

  /// Its score in the server's queue, or 0 until it knows.
  std::int64_t ticket = 0;
};

/// This client's subscription to one channel.
struct subscription {
  std::string channel;
  /// The nodes that deliver it now.
  node_set nodes = 0;
  bool sharded = false;
  bool requested = false;
};

/// This client's waiters for one lock. Each has its own entry in the server's queue, but only the
/// first goes on polling. That keeps all of their entries, and finds what no message announces.
struct wait_list {
  using position = std::list<waiter*>::iterator;

  struct outage_record {
    clock::time_point since;
    failure cause;
  };

  /// That of the waiter who opened it. The others have the same `key` and `uses_queue`.
  spec_ptr spec;
  const detail::subscription* subscription = nullptr;
  /// In the order of the server's queue, so that the first is the next to be granted the lock.
  /// Those with no ticket come last.
  std::list<waiter*> waiters{};
  /// Set from a failed request until the next answer.
  std::optional<outage_record> outage{};
  clock::time_point last_busy{};
  /// When the poll that it shares with other lists was sent, or `never`.
  clock::time_point polled_at = never;
  clock::time_point last_rejoin{};
  backoff pauses{};
  /// How many were ahead of the first waiter, when it last asked.
  std::int64_t place = 0;
  /// The highest ticket that its waiters have had, or those of a list that was closed before.
  std::int64_t newest_ticket = 0;
  timer poll_timer{};
  /// The server may have lost the queue, so every waiter must take its place again.
  bool rejoin_due = false;
  /// The last answer missed the queue, as while the slot migrates. To ask again is of no use yet.
  bool queue_out_of_reach = false;
  /// The last waiter that left has won, so none of this client's entries was ahead of it.
  bool last_wait_won = false;

  void set_queue_out_of_reach(bool missed) {
    if (!std::exchange(queue_out_of_reach, missed) && missed) {
      for (waiter* each : waiters) {
        each->release_unanswered_token();
      }
    }
  }

  /// Since when the first waiter has been without an answer, or `never`.
  [[nodiscard]] clock::time_point asking_since() const {
    return std::min(polled_at, waiters.front()->asking_since());
  }

  /// What the server needs in order to queue the waiter with this ticket, and to tell it of a
  /// grant. See lua/queue/records.lua.
  [[nodiscard]] queue_position position_of(std::int64_t ticket, clock::time_point sent_at) const {
    const std::string_view verb = subscription->sharded ? " SPUBLISH " : " PUBLISH ";
    return {
        .ticket = ticket,
        .record = concatenate({std::to_string(sent_at.time_since_epoch().count()),
                               subscription->nodes != 0 ? verb : " NONE ", subscription->channel}),
        .abandoned_up_to = abandoned_up_to(ticket),
        .after_failover = sent_at < last_rejoin + poll_interval};
  }

  /// Up to which ticket this waiter's request removes the client's entries that are ahead of it. A
  /// short wait may ask only once, with no ticket. That request can arrive late, so it must spare
  /// later waiters. After a win there is nothing to find, which saves the server some time.
  [[nodiscard]] std::int64_t abandoned_up_to(std::int64_t ticket) const {
    if (ticket != 0) {
      return ticket == waiters.front()->ticket ? ticket : 0;
    }
    return waiters.size() == 1 && !last_wait_won ? newest_ticket : 0;
  }

  /// Moves a waiter that has just got its ticket to its place.
  void sort_in(position moved) {
    auto before = moved;
    for (; before != waiters.begin(); --before) {
      const std::int64_t earlier = (*std::prev(before))->ticket;
      if (earlier != 0 && earlier <= (*moved)->ticket) {
        break;
      }
    }
    waiters.splice(before, waiters, moved);
  }
};

}  // namespace redlatch::detail
