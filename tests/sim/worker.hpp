#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sim/call_checker.hpp"
#include "sim/process.hpp"

namespace redlatch::sim {

/// What all workers share.
struct work_context {
  sim::world& world;
  history& past;
  hold_checker& holds;
  call_checker& calls;
  /// Holds that were detached, for any worker to adopt.
  std::vector<record_ptr> detached{};
};

/// What a thread or a coroutine of a user does: take a lock, use the lease, release it, and again.
/// It has one hold at a time, so workers cannot deadlock.
class worker {
 public:
  worker(work_context& shared, process& home) : shared_{shared}, world_{shared.world}, home_{home} {
    rest();
  }

  [[nodiscard]] bool finished() const { return finished_ || home_.record.dead; }

 private:
  using outcome = engine::outcome;

  [[nodiscard]] duration io_timeout() const { return world_.plan.client.io_timeout; }
  duration short_time() { return world_.any_time(10us, world_.plan.pace); }

  void rest() {
    // Otherwise the runs with the most commands to a hold would take all the real time. The workers
    // come back together, so that they still contend.
    const auto next_second = std::chrono::floor<std::chrono::seconds>(world_.now()) + 1s;
    const bool over_budget =
        world_.commands_run > world_.plan.commands_each_second * next_second.count();
    home_.act_after(short_time() + (over_budget ? next_second - world_.now() : 0s), [this] {
      finished_ = world_.now() > world_.plan.work_ends;
      if (!finished_) {
        shared_.detached.empty() ? acquire() : adopt();
      }
    });
  }

  /// The engine's completion for a call. It tells the checker, and then runs `next`.
  template <class Next>
  engine::completion ending(call_position call, Next next) {
    return [this, call, next = std::move(next)](outcome result) {
      home_.act([this, call, next, got = std::move(result)] {
        next(shared_.calls.on_end(call, got.error, got.hold || got.yes ? "yes" : "no"), got);
      });
    };
  }

  call_position begin(std::string_view verb, const lock_plan& lock, duration limit,
                      duration patience = {}) {
    return shared_.calls.on_begin(
        {.by = &home_.record, .verb = verb, .lock = &lock, .limit = limit, .patience = patience});
  }

  void acquire() {
    const lock_plan& lock = world_.dice.pick(world_.plan.locks);
    const duration timed = world_.any_time(world_.plan.pace / 8, 10s);
    const duration patience =
        one_of(world_.dice, {duration{}, world_.any_time(1us, 1s), timed, timed, far_future});
    const auto call = begin("acquire", lock, shared_.calls.acquire_limit(lock, patience), patience);
    open_call_ = call->number;
    const auto done = ending(call, [this](const call_record& ended, const outcome& got) {
      open_call_ = 0;
      cancel_ = nullptr;
      if (got.hold) {
        shared_.calls.on_acquired(ended);
      } else if (!got.error) {
        shared_.calls.on_busy(ended);
      }
      got.hold ? use(begin_hold(ended, got.hold)) : rest();
    });
    cancel_ = home_.client.acquire(lock, patience < far_future ? patience : duration::max(), done);
    const bool impatient = world_.dice.one_in(8);
    if (impatient || patience == far_future) {
      const duration delay = impatient ? world_.any_time(1us, 8 * world_.plan.pace)
                                       : world_.plan.work_ends - world_.now();
      home_.act_after(delay, [this, call, number = call->number] {
        if (open_call_ == number) {
          shared_.calls.on_cancel(*call);
          cancel_();
        }
      });
    }
  }

  held begin_hold(const call_record& call, const engine::hold_ptr& hold) {
    const held made{
        hold,
        std::make_shared<hold_record>(hold_record{
            .call = call, .token = home_.client.token(hold), .valid_until = home_.end_of(hold)})};
    world_.trace.add(
        [&] {
          return made.record->name() + " is valid until " + in_seconds(made.record->valid_until);
        },
        made.record->token);
    shared_.holds.on_begin(made.record);
    home_.follow(made);
    return made;
  }

  void listen(const held& mine) {
    if (!std::exchange(mine.record->listening, true)) {
      home_.client.listen(mine.hold, [this, record = mine.record] {
        world_.trace.add([&] { return record->name() + ": its stop token fires"; }, record->token);
        record->told = true;
      });
    }
  }

  /// Takes one step with a hold, which may be the last.
  void use(const held& mine) {
    const lock_plan& lock = mine.record->lock();
    const bool has_fence =
        lock.exclusive() && world_.plan.client.scripting && mine.record->call.verb != "adopt";
    if (world_.dice.one_in(2)) {
      listen(mine);
    }
    const std::size_t choice = world_.dice.below(40);
    if (choice < 8 && has_fence) {
      ask(mine, "fence");
    } else if (choice == 8 || choice == 9) {
      ask(mine, choice == 8 ? "verify" : "extend");
    } else if (choice < 16 && lock.kind == kind::writer) {
      downgrade(mine);
    } else if (choice == 16 && lock.kind == kind::mutex && world_.dice.one_in(4)) {
      detach(mine);
    } else if (choice == 17 && world_.dice.one_in(world_.plan.pace < 100ms ? 20 : 2)) {
      listen(mine);
      home_.act_after(world_.any_time(lock.options.ttl / 8, 2 * lock.options.ttl),
                      [this, mine] { use(mine); });
    } else {
      home_.act_after(short_time(), [this, mine] { release(mine); });
    }
  }

  /// Sometimes the release comes while the question is still open.
  void ask(const held& mine, std::string_view verb) {
    const lock_plan& lock = mine.record->lock();
    const bool awaited = !world_.dice.one_in(8);
    const auto done =
        ending(begin(verb, lock, (verb == "fence" ? 2 : 1) * io_timeout()),
               [this, mine, awaited](const call_record& /*call*/, const outcome& got) {
                 if (got.fence != 0) {
                   shared_.holds.on_fence(*mine.record, got.fence);
                 }
                 if (awaited) {
                   use(mine);
                 }
               });
    if (verb == "fence") {
      home_.client.fence(mine.hold, done);
    } else if (verb == "verify") {
      home_.client.extend(mine.hold, 0ms, done);
    } else {
      home_.client.extend(
          mine.hold,
          std::chrono::floor<milliseconds>(world_.any_time(100ms, world_.plan.client.longest_ttl)),
          done);
    }
    if (!awaited) {
      home_.act_after(world_.any_time(1us, world_.plan.round_trip()),
                      [this, mine] { release(mine); });
    }
  }

  /// Its token may stay on the servers until `stays_until`, and rivals stay out until `kept_until`.
  void give_up(hold_record& record, instant kept_until, instant stays_until) {
    shared_.holds.check_told(record);
    if (stays_until > world_.now() || record.valid_until <= world_.now()) {
      for (const std::string& name : record.lock().names) {
        instant& last = shared_.past.names.at(name).last_expiry;
        last = std::max({last, stays_until, world_.now()});
      }
    }
    record.given_up = true;
    record.valid_until = std::min(record.valid_until, kept_until);
    record.may_stay_until = stays_until;
  }

  void release(const held& mine) {
    const duration min_hold = mine.record->lock().options.min_hold;
    const instant kept_until =
        mine.record->call.began + (min_hold * 98 / 100) - 2ms - world_.plan.client.clock_offset;
    give_up(*mine.record, std::max(kept_until, world_.now()),
            world_.now() + (min_hold > 0s ? min_hold + world_.plan.client.clock_offset : 0s));
    home_.client.release(
        mine.hold, ending(begin("release", mine.record->lock(), io_timeout()),
                          [this](const call_record& /*call*/, const outcome& /*got*/) { rest(); }));
  }

  void downgrade(const held& mine) {
    // The plan has each writer just after a reader of the same name.
    const lock_plan& reader = *std::prev(&mine.record->lock());
    give_up(*mine.record, world_.now(), far_future);
    const auto done = ending(begin("downgrade", reader, io_timeout()),
                             [this, mine](call_record call, const outcome& got) {
                               mine.record->may_stay_until = world_.now();
                               call.began = mine.record->call.began;
                               got.hold ? use(begin_hold(call, got.hold)) : rest();
                             });
    home_.client.downgrade(mine.hold, reader, done);
  }

  void detach(const held& mine) {
    const duration longest = world_.plan.client.longest_ttl;
    give_up(*mine.record, mine.record->valid_until,
            world_.now() + (2 * longest) + world_.plan.longest_fault);
    home_.client.detach(mine.hold,
                        ending(begin("detach", mine.record->lock(), io_timeout()),
                               [this, mine](const call_record& /*call*/, const outcome& got) {
                                 if (got.yes) {
                                   shared_.detached.push_back(mine.record);
                                   rest();
                                 } else {
                                   release(mine);
                                 }
                               }));
  }

  void adopt() {
    const record_ptr from = shared_.detached.back();
    shared_.detached.pop_back();
    // An adoption that fails may release the token.
    from->valid_until = std::min(from->valid_until, world_.now());
    const auto done = ending(begin("adopt", from->lock(), io_timeout()),
                             [this, from](call_record call, const outcome& got) {
                               call.began = from->call.began;
                               if (got.hold) {
                                 shared_.past.origin_of(from->token).by = &home_.record;
                               }
                               got.hold ? use(begin_hold(call, got.hold)) : rest();
                             });
    home_.client.adopt(from->lock(), from->token, done);
  }

  work_context& shared_;
  world& world_;
  process& home_;
  /// The number of its open acquire, or 0.
  std::uint64_t open_call_ = 0;
  std::function<void()> cancel_;
  bool finished_ = false;
};

}  // namespace redlatch::sim
