#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <redlatch/detail/lock/acquire_identity.hpp>
#include <redlatch/detail/lock/fence_op.hpp>
#include <redlatch/detail/lock/release_queue.hpp>
#include <redlatch/detail/lock/split_vote_backoff.hpp>
#include <redlatch/detail/lock/wait_lists.hpp>

namespace redlatch::detail {

/// How an acquisition ended. With neither field, the lock stayed busy or the wait was cancelled.
struct outcome {
  hold_ptr won{};
  std::optional<failure> trouble{};
};

/// The one acquire loop, for every kind and deployment. It is a state machine on the reactor, and
/// needs no thread.
///
/// It starts with the cheapest request that can win. If the lock is busy and it may wait, it takes
/// a place in the server's queue and in this client's room, and stays until it is handed the lock
/// or finds it by looking.
class acquisition final : public waiter, public std::enable_shared_from_this<acquisition> {
 public:
  using listener = std::function<void(outcome)>;

  acquisition(context& engine, rooms& waiting, releases& cleanup, const spec_ptr& spec,
              clock::duration patience, listener on_done)
      : engine_{engine},
        rooms_{waiting},
        releases_{cleanup},
        spec_{*spec},
        candidate_{engine, cleanup, spec},
        started_{engine.now()},
        deadline_{deadline_after(started_, patience)},
        waits_{patience > clock::duration::zero()},
        on_done_{std::move(on_done)} {}

  /// The listener is never called inside this.
  void start() {
    const room* const busy = waits_ ? rooms_.find(spec_) : nullptr;
    if (busy == nullptr) {
      send(candidate_.opening(), true);
    } else {
      // With no queue on the server, the line in the room is the only fairness there is.
      first_ = engine_.make.queues(spec_) || busy->line.empty();
      enter();
      if (first_) {
        ask();
      }
    }
    set_limit();
  }

  void cancel() { give_up({}); }

 private:
  void look() override {
    const auto now = engine_.now();
    if (asked_ != never) {
      look_again_ = true;
    } else if (now < rivalry_.resumes()) {
      engine_.loop.set(pause_, rivalry_.resumes(), [this] { ask(); });
    } else {
      ask();
    }
  }

  void granted(clock::time_point stamp) override {
    grant_ = stamp;
    const auto self = shared_from_this();
    if (asked_ != never || !take_grant()) {
      look();
    }
  }

  void outage_began() override { set_limit(); }

  [[nodiscard]] bool has_token(std::string_view token) const override {
    return token == engine_.make.token(*candidate_.current());
  }

  [[nodiscard]] clock::time_point asking_since() const override { return asked_; }

  void enter() {
    if (room_ == nullptr) {
      room_ = &rooms_.open(spec_);
      seat_in_room_ = room_->line.insert(room_->line.end(), this);
    }
  }

  void ask() {
    pause_.cancel();
    look_again_ = false;
    prompted_ = std::exchange(grant_, std::nullopt).has_value();
    send(candidate_.request(room_), false);
  }

  void send(call question, bool opening) {
    asked_ = engine_.now();
    opening_ = opening;
    ballot::start(engine_, {.question = std::move(question),
                            .deadline = (first_ ? started_ : asked_) + engine_.options.io_timeout,
                            .subject = candidate_.current(),
                            .wait = waits_ || opening ? hearing::brisk : hearing::complete,
                            .on_decision = [self = shared_from_this()](const ballot& votes) {
                              self->hear(votes);
                            }});
  }

  void hear(const ballot& votes) {
    if (over_) {
      return;
    }
    const auto now = engine_.now();
    const attempt result = attempt::read(votes, *candidate_.current(), now);
    if (result.won) {
      win(votes.largest());
      return;
    }
    asked_ = never;
    if (opening_ && goes_on(result, now)) {
      return;
    }
    if (result.trouble) {
      fail(*result.trouble, votes.sent());
    } else {
      refused(result, now - votes.sent());
    }
  }

  // The opening request could not queue. A bare one cannot tell busy from another type either, nor
  // be repeated if its answer is lost.
  bool goes_on(const attempt& result, clock::time_point now) {
    const bool may_wait = waits_ && now < deadline_;
    const bool unanswered = result.trouble && result.doubt && result.trouble->transient();
    const bool worthwhile = result.trouble ? unanswered && candidate_.opens_bare()
                                           : may_wait || candidate_.opens_bare();
    if (!worthwhile || result.free_seat != 0 || now >= started_ + engine_.options.io_timeout) {
      return false;
    }
    if (may_wait) {
      enter();
    }
    ask();
    return true;
  }

  void win(std::uint64_t fence) {
    if (!spec_.fenced) {
      finish_with_hold(true);
      return;
    }
    fencing::start(
        engine_, candidate_.current(), fence, [self = shared_from_this()](const verdict& result) {
          if (self->over_) {
            return;
          }
          if (result.stands) {
            self->finish_with_hold(true);
            return;
          }
          self->fail(result.trouble.value_or(failure{errc::unavailable, "it was lost at once"}),
                     std::exchange(self->asked_, never));
        });
  }

  // A grant lasts only a moment, and the watchdog stretches it. Where that is not enough, or the
  // word of one server is not, the waiter must ask as well.
  bool take_grant() {
    const auto length = std::min(spec_.ttl, kinds::grant_time);
    const auto now = engine_.now();
    if (!grant_ || engine_.is_quorum() || engine_.options.min_replicas > 0 || spec_.fenced ||
        spec_.renewed_for != forever || *grant_ > now || *grant_ < now - (length / 3)) {
      return false;
    }
    candidate_.current()->term.begin(valid_until(*grant_, length));
    candidate_.current()->provisional = true;
    finish_with_hold(false);
    return true;
  }

  void refused(const attempt& result, clock::duration took) {
    const auto now = engine_.now();
    const bool forgotten = candidate_.note_ticket(result);
    if (!forgotten && take_grant()) {
      return;
    }
    const bool in_time = now < started_ + engine_.options.io_timeout;
    const bool reseat = in_time && result.free_seat != 0 && rivalry_.try_other_seat();
    const bool retry = reseat || (in_time && !waits_ && result.partial && rivalry_.try_again());
    first_ = first_ && retry;
    if (!retry && now >= deadline_) {
      give_up({});
      return;
    }
    if (waits_) {
      enter();
      rooms_.answered(*room_, *this, spec_, forgotten);
      rooms_.still_busy(*room_, *this, spec_, result.time_left, result.place);
    }
    if (engine_.is_quorum()) {
      candidate_.start_over(result.free_seat, room_);
      const bool contested = result.partial || result.free_seat != 0 || prompted_;
      if (contested && !reseat) {
        rivalry_.pause(now, took, spec_.retry.max_delay, engine_.random.draw());
      }
      look_again_ = look_again_ || contested;
    }
    if (look_again_) {
      look();
    }
    set_limit();
  }

  void fail(failure why, clock::time_point sent) {
    first_ = false;
    if (!waits_ || !why.transient() || !engine_.ever_reached()) {
      give_up(std::move(why));
      return;
    }
    // What some nodes granted, or no replica has, must go. One server's word can wait for later,
    // unless there is no queue: then only the first in the room will ask again.
    if (engine_.is_quorum() || engine_.options.min_replicas > 0 || !engine_.make.queues(spec_)) {
      candidate_.start_over(0, nullptr);
    }
    enter();
    rooms_.failed(*room_, sent, std::move(why));
    set_limit();
  }

  [[nodiscard]] clock::time_point limit() const {
    if (first_) {
      return std::max(deadline_, started_ + first_attempt_time);
    }
    if (room_ == nullptr || !room_->outage) {
      return deadline_;
    }
    return std::min(deadline_, deadline_after(std::max(started_, room_->outage->since),
                                              to_timeout(engine_.options.outage_timeout)));
  }

  // A single try needs no timer: its requests end by `io_timeout`.
  void set_limit() {
    if (waits_ && limit() != limit_.due()) {
      engine_.loop.set(limit_, limit(), [this] { time_is_up(); });
    }
  }

  void time_is_up() {
    const auto self = shared_from_this();
    const auto now = engine_.now();
    const auto asked =
        std::min(asked_, room_ != nullptr ? room_->line.front()->asking_since() : never);
    if (now < limit()) {
      set_limit();
    } else if (room_ != nullptr && room_->outage) {
      give_up(room_->outage->why);
    } else if (first_ || asked <= now - first_attempt_time) {
      give_up(failure{errc::unavailable, "no answer came before the deadline"});
    } else {
      give_up({});
    }
  }

  void leave(bool look_now) {
    over_ = true;
    limit_.cancel();
    pause_.cancel();
    if (room_ != nullptr) {
      const bool was_first = room_->line.begin() == seat_in_room_;
      room_->line.erase(seat_in_room_);
      if (room_->line.empty()) {
        room_->outage.reset();
      }
      if (was_first) {
        rooms_.next_is_first(*room_, look_now);
      }
    }
  }

  void finish_with_hold(bool by_asking) {
    if (room_ != nullptr && by_asking) {
      rooms_.answered(*room_, *this, spec_, false);
    }
    // With no queue, the next in line has nothing to learn until this hold ends.
    leave(by_asking && candidate_.current()->queued);
    on_done_({.won = candidate_.current()});
  }

  void give_up(std::optional<failure> why) {
    if (over_) {
      return;
    }
    leave(look_again_);
    releases_.abandon(candidate_.current(), [self = shared_from_this(), why = std::move(why)] {
      self->on_done_({.trouble = why});
    });
  }

  context& engine_;
  rooms& rooms_;
  releases& releases_;
  const lock_spec& spec_;
  candidate candidate_;
  clock::time_point started_;
  clock::time_point deadline_;
  bool waits_;
  listener on_done_;

  room* room_ = nullptr;
  std::list<waiter*>::iterator seat_in_room_;
  std::optional<clock::time_point> grant_;
  clock::time_point asked_ = never;
  rivalry rivalry_;
  timer limit_;
  timer pause_;
  bool first_ = true;  // The first attempt has not been answered.
  bool opening_ = false;
  bool prompted_ = false;  // The open request follows a grant's message.
  bool look_again_ = false;
  bool over_ = false;
};

}  // namespace redlatch::detail
