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
#include "sim/write_checker.hpp"

namespace redlatch::sim {

/// What all workers share.
struct work_context {
  sim::world& world;
  history& past;
  hold_checker& holds;
  call_checker& calls;
  write_checker& writes;
  /// Holds that were detached, for any worker to adopt.
  std::vector<record_ptr> detached{};
};

/// The first part of a `worker`: it makes calls of the engine, and tells the checkers of each.
class caller {
 public:
  caller(work_context& shared, process& home)
      : shared_{shared}, world_{shared.world}, home_{home} {}
  caller(const caller&) = delete;
  caller& operator=(const caller&) = delete;
  virtual ~caller() = default;

 protected:
  using outcome = engine::outcome;

  [[nodiscard]] duration io_timeout() const { return world_.plan.client.io_timeout; }
  duration short_time() { return world_.any_time(10us, world_.plan.pace); }

  /// It holds nothing now, and may start over.
  virtual void rest() = 0;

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

  void acquire(const lock_plan& lock, std::function<void(const held&)> then) {
    const duration timed = world_.any_time(world_.plan.pace / 8, 10s);
    const duration patience =
        one_of(world_.dice, {duration{}, world_.any_time(1us, 1s), timed, timed, far_future});
    const auto call = begin("acquire", lock, shared_.calls.acquire_limit(lock, patience), patience);
    open_call_ = call->number;
    const auto done =
        ending(call, [this, use = std::move(then)](const call_record& ended, const outcome& got) {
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

  /// Rivals stay out until `kept`, and its token may stay on the servers until `stays`.
  void give_up(hold_record& record, instant kept, instant stays) {
    shared_.holds.check_told(record);
    if ((stays > world_.now() && stays != far_future) ||
        (!record.given_up && record.valid_until <= world_.now())) {
      for (const std::string& name : record.lock().names) {
        instant& last = shared_.past.names.at(name).last_expiry;
        last = std::max({last, stays != far_future ? stays : last, world_.now()});
      }
    }
    record.given_up = true;
    record.valid_until = std::min(record.valid_until, kept);
    record.may_stay_until = stays;
  }

  /// For a hold that is released now: until when `min_hold` certainly keeps rivals out.
  [[nodiscard]] instant kept_until(const hold_record& record) const {
    const duration min_hold = record.lock().options.min_hold;
    return std::max(world_.now(), record.call.began + (min_hold * 98 / 100) - 2ms -
                                      world_.plan.client.clock_offset);
  }

  /// The same: until when it may do so.
  [[nodiscard]] instant stays_until(const hold_record& record) const {
    const duration min_hold = record.lock().options.min_hold;
    return world_.now() + (min_hold > 0s ? min_hold + world_.plan.client.clock_offset : 0s);
  }

  void release(const held& mine) {
    give_up(*mine.record, kept_until(*mine.record), stays_until(*mine.record));
    home_.client.release(
        mine.hold, ending(begin("release", mine.record->lock(), io_timeout()),
                          [this](const call_record& /*call*/, const outcome& /*got*/) { rest(); }));
  }

  work_context& shared_;
  world& world_;
  process& home_;

 private:
  /// The number of its open acquire, or 0.
  std::uint64_t open_call_ = 0;
  std::function<void()> cancel_;
};

}  // namespace redlatch::sim
