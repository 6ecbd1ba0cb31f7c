#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>

#include <redlatch/error.hpp>

#include "sim/hold_checker.hpp"

namespace redlatch::sim {

/// A waiter looks at the lock this often, whatever it hears.
inline constexpr duration poll_interval = 500ms;

/// Since when nothing has been in the way of any acquire.
inline instant settled_since(const world& around) {
  const incidents& record = around.incidents;
  return std::max({record.calm_since(), record.migration_ends, record.restart_guard_ends}) +
         recovery_time(around.plan);
}

inline bool is_plain_mutex(const lock_plan& lock) {
  return lock.kind == kind::mutex || lock.kind == kind::recursive_mutex;
}

/// Whether a lock's waiters have their places in the queue of one server.
inline bool waits_in_queue(const plan& mix, const lock_plan& lock) {
  return mix.nodes() == 1 && mix.client.scripting && lock.kind != kind::redisson_mutex &&
         lock.kind != kind::multi_mutex && (mix.client.hand_over || !is_plain_mutex(lock));
}

/// Checks the promises about calls: deadlines, errors, the order of waiters, and progress.
class call_checker {
 public:
  call_checker(world& around, history& past) : world_{around}, past_{past} {}

  /// The time that the manual allows an acquire.
  [[nodiscard]] duration acquire_limit(const lock_plan& lock, duration patience) const {
    const auto names = static_cast<std::int64_t>(lock.names.size());
    const duration io_timeout = world_.plan.client.io_timeout;
    // On Cluster the fence is separate only while the slot migrates.
    const bool separate_fence = lock.options.fenced && (names > 1 || world_.plan.nodes() > 1 ||
                                                        world_.plan.layout == layout::cluster);
    const duration attempt = patience > 0s ? duration{first_attempt_time} : io_timeout;
    // A multi_mutex may come to a name for the first time just before its deadline.
    const duration waiting = names > 1 && patience > 0s ? patience + attempt + leaving_time
                                                        : std::max(patience, attempt);
    return waiting + (separate_fence ? 2 * io_timeout : 0s) + leaving_time;
  }

  call_position on_begin(call_record call) {
    call.number = ++past_.calls_begun;
    call.began = world_.now();
    call.paused_before = call.by->paused_in_all;
    world_.trace.add(
        [&] {
          const std::string wait =
              call.patience < far_future ? " for " + in_seconds(call.patience) : " for ever";
          return call.name() + " begins" + (call.patience > 0s ? ", and waits" + wait : "");
        },
        call.number);
    return past_.open_calls.insert(past_.open_calls.end(), call);
  }

  void on_cancel(call_record& call) {
    world_.trace.add([&] { return call.name() + " is cancelled"; }, call.number);
    call.cancelled = true;
    call.limit = std::min(call.limit, elapsed(call) + leaving_time);
  }

  /// `outcome` is for the trace.
  call_record on_end(call_position position, const std::optional<failure>& error,
                     std::string_view outcome) {
    const call_record call = *position;
    past_.open_calls.erase(position);
    outcome = error ? error->text : outcome;
    world_.trace.add([&] { return call.name() + " ends: " + std::string{outcome}; }, call.number,
                     outcome);
    check_deadline(call);
    if (error) {
      check_error(call, *error);
    }
    return call;
  }

  /// An acquire has ended with neither a hold nor an error.
  void on_busy(const call_record& call) const {
    if (call.still_waits(world_.now())) {
      fail("early", call, " gave up before its deadline");
    }
  }

  /// An acquire has ended with a hold. Nobody who came earlier may be left waiting.
  void on_acquired(const call_record& winner) {
    const std::string& name = winner.lock->names.front();
    const duration margin = 10 * world_.plan.round_trip();
    for (const call_record& earlier : past_.open_calls) {
      if (earlier.began + margin < winner.began && earlier.lock->has(name) &&
          earlier.still_waits(world_.now())) {
        // If both were let in together, either may hear of it first.
        world_.events.after(
            margin, [this, winner, number = earlier.number] { check_passed(winner, number); });
        return;
      }
    }
  }

  void audit() const {
    for (const call_record& call : past_.open_calls) {
      if (!call.by->dead && call.by->paused_until < world_.now()) {
        check_deadline(call);
        check_progress(call);
      }
    }
  }

 private:
  /// For a wait to leave the queue.
  static constexpr duration leaving_time = 20ms;

  [[noreturn]] static void fail(const char* rule, const call_record& call,
                                const std::string& text) {
    throw violation{rule, call.lock->names, call.name() + text};
  }

  [[nodiscard]] duration elapsed(const call_record& call) const {
    return world_.now() - call.began - (call.by->paused_in_all - call.paused_before);
  }

  /// Promise 6.
  void check_deadline(const call_record& call) const {
    if (elapsed(call) > call.limit + (call.limit / 100) + 100us) {
      fail("deadline", call,
           " has taken " + in_seconds(elapsed(call)) + ", with a limit of " +
               in_seconds(call.limit));
    }
  }

  void check_error(const call_record& call, const failure& error) const {
    bool has_cause = error.code == errc::lease_lost && !call.is_acquire();
    if (error.code == errc::unavailable || error.code == errc::outcome_unknown) {
      has_cause = call.began <= std::max(settled_since(world_), past_.forced(*call.lock));
    } else if (error.code == errc::wrong_type || error.code == errc::invalid_argument) {
      has_cause = std::ranges::any_of(call.lock->names,
                                      [&](auto& name) { return past_.names.at(name).mixed; });
    }
    if (!has_cause) {
      fail("error", call, " failed with no cause: " + error.text);
    }
  }

  /// A free lock with a live waiter is taken by the waiter's next look.
  void check_progress(const call_record& call) const {
    instant idle_since = std::max(call.began, settled_since(world_));
    for (const std::string& name : call.lock->names) {
      idle_since = std::max(idle_since, past_.names.at(name).last_busy);
    }
    // A grant that nobody hears of may have to run out.
    const duration grants = idle_since < world_.incidents.messages_lost + 2s ? 4s : 0s;
    const duration bound = poll_interval + 200ms + (20 * world_.plan.round_trip()) + grants;
    if (call.still_waits(world_.now()) && world_.now() - idle_since > bound) {
      fail("progress", call,
           " still waits, though the lock has been free since " + in_seconds(idle_since));
    }
  }

  [[nodiscard]] bool keeps_order(const call_record& winner) const {
    const lock_plan& lock = *winner.lock;
    const name_record& name = past_.names.at(lock.names.front());
    if (!waits_in_queue(world_.plan, lock) || name.mixed || name.in_multi_mutex) {
      return false;
    }
    // A newcomer to a plain mutex takes a key that has expired, been deleted or been left free.
    return !is_plain_mutex(lock) ||
           std::max(name.last_expiry, name.forced) + 2 * poll_interval < winner.began;
  }

  void check_passed(const call_record& winner, std::uint64_t number) const {
    const auto earlier = std::ranges::find(past_.open_calls, number, &call_record::number);
    if (earlier == past_.open_calls.end() || !earlier->still_waits(world_.now()) ||
        !keeps_order(winner)) {
      return;
    }
    const instant disturbed = std::max(
        {settled_since(world_), world_.incidents.messages_lost, past_.forced(*winner.lock)});
    if (waits_in_queue(world_.plan, *earlier->lock) && earlier->began > disturbed) {
      fail("order", winner, " passed " + earlier->name());
    }
  }

  world& world_;
  history& past_;
};

}  // namespace redlatch::sim
