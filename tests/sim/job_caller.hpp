#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sim/caller.hpp"

namespace redlatch::sim {

/// Guarded commands, and the steps of `once` and `periodic`. Those two are coroutines that need the
/// threaded runtime, so this makes their calls of the engine itself.
class job_caller : public caller {
 protected:
  using caller::caller;

  /// A write that the checker follows, with the recipe's `own` commands. `next` gets the outcome.
  template <class Next>
  void write(const held& mine, bool commits, write_record what, std::vector<command> own,
             const Next& next) {
    const auto call =
        begin(commits ? "commit" : "execute", mine.record->lock(), guarded_limit(commits));
    what.hold = mine.record;
    what.call = *call;
    if (commits) {
      give_up(*mine.record, kept_until(*mine.record), far_future);
    }
    home_.client.run_guarded(
        mine.hold, commits, shared_.writes.on_begin(std::move(what)), std::move(own),
        ending(call, [this, mine, commits, next](const call_record& ended, const outcome& got) {
          shared_.writes.on_end(ended, got);
          if (commits) {
            give_up(*mine.record, kept_until(*mine.record), stays_until(*mine.record));
          }
          next(got);
        }));
  }

  void commit(const held& mine, write_record what = {}, std::vector<command> own = {}) {
    write(mine, true, std::move(what), std::move(own), [this](const outcome& /*got*/) { rest(); });
  }

  void run_once(const lock_plan& lock) {
    const duration patience = world_.any_time(1ms, 10s);
    const auto call = begin("claim", lock, shared_.calls.acquire_limit(lock, patience));
    const detail::claim_arguments arguments{
        {}, record_ttl, patience, detail::owner_kind::async_lease};
    home_.client.claim(
        lock, arguments, ending(call, [this, &lock](const call_record& ended, const outcome& got) {
          if (got.hold) {
            work_once(begin_hold(ended, got.hold));
          } else if (got.error || got.replies.at(detail::result_field).type == reply_type::string) {
            rest();
          } else {
            acquire(lock, [this](const held& mine) { look_for_result(mine); });
          }
        }));
  }

  void run_tick(const lock_plan& lock) {
    acquire(lock, [this](const held& mine) {
      const std::string record = record_of(mine);
      run_own(mine,
              {{"TIME"},
               {"HGET", record, "due"},
               {"HGET", record, "attempt"},
               {"HGET", record, "fence"},
               {"HGET", record, "finished"}},
              [this, mine](const std::vector<reply>& read) { start_tick(mine, read); });
    });
  }

 private:
  static constexpr milliseconds record_ttl = 10min;

  static std::int64_t number_in(const reply& value) {
    return detail::parse_integer(value.text).value_or(0);
  }
  static std::string record_of(const held& mine) {
    return detail::companion(mine.record->lock().names.front(), "record");
  }

  [[nodiscard]] duration guarded_limit(bool commits) const {
    return (commits ? 4 : 3) * io_timeout();
  }

  /// Runs a recipe's own commands. After an error it releases.
  template <class Next>
  void run_own(const held& mine, std::vector<command> own, const Next& next) {
    home_.client.run_guarded(
        mine.hold, false, {}, std::move(own),
        ending(begin("execute", mine.record->lock(), guarded_limit(false)),
               [this, mine, next](const call_record& /*call*/, const outcome& got) {
                 got.error ? release(mine) : next(got.replies);
               }));
  }

  /// The work takes a while, and sometimes fails.
  template <class Finish>
  void work(const held& mine, const Finish& finish) {
    const duration time = world_.dice.one_in(30)
                              ? world_.any_time(10ms, 2 * mine.record->lock().options.ttl)
                              : short_time();
    home_.act_after(time,
                    [this, mine, finish] { world_.dice.one_in(6) ? release(mine) : finish(); });
  }

  void look_for_result(const held& mine) {
    const std::string record = record_of(mine);
    run_own(mine, {{"HGET", record, "result"}, {"HGET", record, "attempt"}},
            [this, mine, record](const std::vector<reply>& read) {
              if (read[0].type == reply_type::string) {
                release(mine);
                return;
              }
              run_own(mine,
                      {{"HSET", record, "attempt", std::to_string(number_in(read[1]) + 1)},
                       {"PEXPIRE", record, std::to_string(record_ttl.count())}},
                      [this, mine](const std::vector<reply>& /*written*/) { work_once(mine); });
            });
  }

  /// The result is soon forgotten, so that one key serves for many runs.
  void work_once(const held& mine) {
    work(mine, [this, mine] {
      const std::string record = record_of(mine);
      commit(mine, {.stores_result = true},
             {{"HSET", record, "result", mine.record->token},
              {"PEXPIRE", record, std::to_string(job_time())}});
    });
  }

  /// In ms: how long a result is remembered, and the period of the ticks.
  [[nodiscard]] std::int64_t job_time() const {
    return 4 * std::chrono::ceil<milliseconds>(world_.plan.pace).count();
  }

  static std::vector<command> stored(const held& mine, const detail::tick_record& tick) {
    const std::string record = record_of(mine);
    return {
        {"HSET", record, "due", std::to_string(tick.due), "attempt", std::to_string(tick.attempt),
         "fence", std::to_string(tick.fence), "finished", std::to_string(tick.finished)},
        {"PEXPIRE", record, std::to_string(record_ttl.count())}};
  }

  void finish_tick(const held& mine, detail::tick_record tick) {
    tick.finished = tick.due;
    commit(mine, {.finishes_tick = tick.due}, stored(mine, tick));
  }

  void start_tick(const held& mine, const std::vector<reply>& read) {
    const std::int64_t now =
        (number_in(read[0].elements.at(0)) * 1'000'000) + number_in(read[0].elements.at(1));
    const detail::tick_record last{number_in(read[1]), number_in(read[2]), number_in(read[3]),
                                   number_in(read[4])};
    const detail::tick_record next = next_attempt({job_time(), 0, 3}, last, now);
    if (worked_under_ != 0 && last.fence == worked_under_ && last.finished != last.due) {
      finish_tick(mine, last);
    } else if (next.attempt == 0) {
      release(mine);
    } else {
      run_own(mine, stored(mine, next), [this, mine, next](const std::vector<reply>& /*written*/) {
        work(mine, [this, mine, next] {
          worked_under_ = next.fence;
          finish_tick(mine, next);
        });
      });
    }
  }

  /// The fence of the last attempt at a tick whose work this caller completed.
  std::int64_t worked_under_ = 0;
};

}  // namespace redlatch::sim
