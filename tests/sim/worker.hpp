#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sim/job_caller.hpp"

namespace redlatch::sim {

/// What a thread or a coroutine of a user does: take a lock, use the lease, release it, and again.
/// It has one hold at a time, so workers cannot deadlock.
class worker final : public job_caller {
 public:
  worker(work_context& shared, process& home) : job_caller{shared, home} { rest(); }

  [[nodiscard]] bool finished() const { return finished_ || home_.record.dead; }

 private:
  void rest() override {
    // Otherwise the runs with the most commands to a hold would take all the real time. The workers
    // come back together, so that they still contend.
    const auto next_second = std::chrono::floor<std::chrono::seconds>(world_.now()) + 1s;
    const bool over_budget =
        world_.commands_run > world_.plan.commands_each_second * next_second.count();
    home_.act_after(short_time() + (over_budget ? next_second - world_.now() : 0s), [this] {
      finished_ = world_.now() > world_.plan.work_ends;
      if (!finished_) {
        shared_.detached.empty() ? start(world_.dice.pick(world_.plan.locks)) : adopt();
      }
    });
  }

  void start(const lock_plan& lock) {
    if (lock.job == job::none) {
      acquire(lock, [this](const held& mine) { use(mine); });
    } else {
      lock.job == job::once ? run_once(lock) : run_tick(lock);
    }
  }

  [[nodiscard]] bool may_write_under(const lock_plan& lock) const {
    const auto same_slot = [&](const std::string& name) {
      return detail::hash_slot(name) == detail::hash_slot(lock.names.front());
    };
    return world_.plan.guarded &&
           (world_.plan.layout != layout::cluster || std::ranges::all_of(lock.names, same_slot));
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
    const bool is_new = mine.record->confirmed == world_.now();
    if (world_.plan.long_holds ? is_new && !world_.dice.one_in(4)
                               : world_.dice.one_in(world_.plan.pace < 100ms ? 1000 : 100) &&
                                     !world_.plan.only_short_holds) {
      listen(mine);
      home_.act_after(world_.any_time(lock.options.ttl / 4, 2 * lock.options.ttl),
                      [this, mine] { use(mine); });
    } else if (choice < 8 && has_fence) {
      ask(mine, "fence");
    } else if (choice == 8 || choice == 9) {
      ask(mine, choice == 8 ? "verify" : "extend");
    } else if (choice < 16 && lock.kind == kind::writer) {
      downgrade(mine);
    } else if (choice == 16 && lock.kind == kind::mutex && world_.dice.one_in(4)) {
      detach(mine);
    } else if (choice >= 30 && may_write_under(lock)) {
      home_.act_after(short_time(),
                      [this, mine, choice] { choice < 35 ? execute(mine) : commit(mine); });
    } else {
      home_.act_after(short_time(), [this, mine] { release(mine); });
    }
  }

  /// Sometimes the release comes while the call is still open.
  bool draw_awaited(const held& mine) {
    const bool awaited = !world_.dice.one_in(8);
    if (!awaited) {
      home_.act_after(world_.any_time(1us, world_.plan.round_trip()),
                      [this, mine] { release(mine); });
    }
    return awaited;
  }

  void execute(const held& mine) {
    write(mine, false, {}, {}, [this, mine, awaited = draw_awaited(mine)](const outcome& /*got*/) {
      if (awaited) {
        use(mine);
      }
    });
  }

  void ask(const held& mine, std::string_view verb) {
    const lock_plan& lock = mine.record->lock();
    const bool awaited = draw_awaited(mine);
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
                                   history::token_origin& origin =
                                       shared_.past.origin_of(mine.record->token);
                                   origin.detached_by = home_.record.number;
                                   origin.detached = world_.now();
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

  bool finished_ = false;
};

}  // namespace redlatch::sim
