#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <redlatch/detail/lock/acquire_deadline.hpp>
#include <redlatch/detail/lock/acquire_identity.hpp>
#include <redlatch/detail/lock/acquire_reply.hpp>
#include <redlatch/detail/lock/fence_op.hpp>
#include <redlatch/detail/lock/split_vote_backoff.hpp>

namespace redlatch::detail {

/// Acquires one name, for every kind and deployment. It starts with the cheapest request that can
/// win. If the lock is busy and it may wait, it takes a place in the server's queue and in this
/// client's wait list, and stays until it is handed the lock or finds it by polling. It
/// completes with a hold that has not been begun, or with null if the lock stayed busy.
class acquire_op final : public waiter,
                         public cancellable,
                         public std::enable_shared_from_this<acquire_op> {
 public:
  acquire_op(lock_core& core, const spec_ptr& spec, clock::time_point started_at,
             clock::duration timeout, completion<hold_ptr> on_done)
      : core_{core},
        identity_{core, spec},
        deadline_{started_at, timeout},
        on_done_{std::move(on_done)} {}

  /// It never completes inside this call. The caller keeps it alive until it does.
  void start() {
    if (const wait_list* const busy = waits() ? core_.waiters.find(spec()) : nullptr) {
      // With no queue on the server, the order of the wait list is the only fairness there is.
      deadline_.first_attempt_pending = spec().uses_queue || busy->waiters.empty();
      join_list();
    }
    if (deadline_.first_attempt_pending) {
      ask(acquire_priority::normal);
    }
    set_limit();
  }
  void cancel() override { give_up({}); }

 private:
  enum class state : std::uint8_t {
    waiting,    ///< For a message, a poll or the end of a pause.
    throttled,  ///< For room in the `acquire_window`.
    asking,     ///< For the answer to its request.
    fencing,    ///< It has won, and is getting its fence.
    finished,
  };

  [[nodiscard]] const lock_spec& spec() const noexcept { return *identity_.current()->spec; }
  [[nodiscard]] bool waits() const noexcept { return deadline_.waits(); }
  [[nodiscard]] bool has_open_request() const noexcept {
    return state_ == state::asking || state_ == state::fencing;
  }
  [[nodiscard]] const hold& identity() const override { return *identity_.current(); }
  [[nodiscard]] clock::time_point asking_since() const override {
    return state_ == state::waiting ? never : asked_at_;
  }
  void on_outage() override { set_limit(); }

  void poll() override {
    if (has_open_request()) {
      poll_again_ = true;
    } else if (core_.nodes.now() < split_votes_.resumes()) {
      split_votes_.on_resume(core_.nodes.loop, [this] { poll(); });
    } else if (state_ == state::waiting || grant_ != never) {
      ask(grant_ != never ? acquire_priority::granted : acquire_priority::normal);
    }
  }

  void rejoin() override {
    rejoining_ = true;
    if (state_ == state::waiting) {
      ask(acquire_priority::background);
    }
  }

  void release_unanswered_token() override {
    if (!has_open_request() && identity().unanswered_on != 0) {
      identity_.change_token(core_);
    }
  }

  void on_grant(clock::time_point sent_at) override {
    const auto self = shared_from_this();
    grant_ = sent_at;
    if (has_open_request() || !take_grant()) {
      poll();
    }
  }

  void join_list() {
    if (list_ == nullptr) {
      list_ = &core_.waiters.open(identity_.current()->spec);
      list_position_ = list_->waiters.insert(list_->waiters.end(), this);
    }
  }

  void ask(acquire_priority level) {
    assert(state_ == state::waiting || state_ == state::throttled);
    split_votes_.cancel();
    asked_at_ = core_.nodes.now();
    if (core_.window.admits(level)) {
      send();
      return;
    }
    state_ = state::throttled;
    set_limit();
    core_.window.wait(level, shared_from_this());
  }

  void on_turn() override {
    if (state_ != state::throttled) {
      return;
    }
    if (waits() && core_.window.has_timed_out(core_.nodes, asked_at_)) {
      give_up(core_.window.outage());
    } else {
      send();
    }
  }

  // Unless it `follows_up` on another request, the token is on no server. Without scripts a poll is
  // then `SET NX`, since a transaction would keep renewals off the connection for a round trip.
  store_request next_request(bool follows_up) {
    if (is_first_request_) {
      return identity_.first_request(core_);
    }
    const bool polls = !follows_up && deadline_.has_asked() && list_ != nullptr;
    return polls && !core_.nodes.options.scripting ? core_.nodes.store().poll_by_set_nx(identity())
                                                   : identity_.request(core_, list_, ticket);
  }

  void send(bool follows_up = false) {
    state_ = state::asking;
    poll_again_ = false;
    after_grant_message_ = std::exchange(grant_, never) != never;
    if (!after_grant_message_ && core_.waiters.stalls.grant_is_outdated(identity())) {
      identity_.change_token(core_, list_, ticket);
    }
    is_first_request_ = !deadline_.has_asked() && list_ == nullptr;
    store_request request = next_request(follows_up);  // Before `for_request` sets `has_asked`.
    core_.window.on_sent();
    core_.releaser.send_token(
        identity_.current(),
        {.request = std::move(request),
         .deadline = deadline_.for_request(core_.nodes),
         .wait =
             waits() || is_first_request_ ? wait_for::stragglers_briefly : wait_for::all_briefly,
         .on_decision = [self = shared_from_this()](const quorum_request& asked) {
           self->on_decision(asked);
           self->core_.window.on_answered(asked, self->core_.nodes.now());
         }});
  }

  void on_decision(const quorum_request& asked) {
    if (state_ == state::finished) {
      return;
    }
    assert(state_ == state::asking);
    const acquire_reply reply = acquire_reply::read(core_.nodes, asked, spec());
    const auto now = core_.nodes.now();
    if (reply.won && !identity_.accept_win(core_, asked, reply.valid_until, list_, ticket)) {
      deadline_.restart_first_attempt(core_.nodes);
      ask_again(now);
    } else if (reply.won) {
      identity_.current()->validity.begin(reply.valid_until);
      on_won(asked.largest());
    } else if (is_first_request_ && deadline_.in_first_attempt(now) &&
               reply.needs_follow_up(identity_.uses_set_nx(), deadline_.may_wait_at(now))) {
      // A wait that has been told "busy" has made its first attempt, and may now time out.
      deadline_.first_attempt_pending = reply.error || !waits();
      ask_again(now);
    } else if (reply.error) {
      on_error(*reply.error, std::min(asked.sent_at(), core_.window.held_up_since(asked_at_)),
               reply.missed_queue);
    } else {
      on_refused(reply, now - asked.sent_at());
    }
  }

  void ask_again(clock::time_point now) {
    if (deadline_.may_wait_at(now)) {
      join_list();
    }
    asked_at_ = now;
    send(true);
  }

  void on_won(std::uint64_t proposed_fence) {
    if (!spec().fenced) {
      finish_with_hold(true);
      return;
    }
    state_ = state::fencing;
    fence_op::start(core_.nodes, identity_.current(), proposed_fence,
                    [self = shared_from_this()](const hold_status& status) {
                      if (self->state_ == state::finished) {
                        return;
                      }
                      if (status.value) {
                        self->finish_with_hold(true);
                      } else {
                        self->on_error(failure_after_win(status), self->asked_at_, false);
                      }
                    });
  }

  bool take_grant() {
    const bool taken = grant_ != never && identity_.take_grant(core_, grant_);
    if (taken) {
      finish_with_hold(false);
    }
    return taken;
  }

  void on_refused(const acquire_reply& reply, clock::duration took) {
    const auto now = core_.nodes.now();
    if (list_ != nullptr) {
      list_->newest_ticket = std::max(list_->newest_ticket, reply.ticket);
    }
    const bool forgotten = reply.newly_queued && ticket != 0 && !core_.nodes.is_redlock();
    if (!forgotten && take_grant()) {
      return;
    }
    const bool in_time = deadline_.in_first_attempt(now);
    const bool other_permit = in_time && reply.free_permit != 0 && split_votes_.try_other_permit();
    const bool retry =
        other_permit || (in_time && !waits() && reply.partial && split_votes_.try_again());
    deadline_.first_attempt_pending = deadline_.first_attempt_pending && retry;
    if (!retry && !deadline_.may_wait_at(now)) {
      give_up({});
      return;
    }
    if (waits()) {
      stay_in_list(reply, forgotten);
    }
    state_ = state::waiting;
    if (core_.nodes.is_redlock()) {
      identity_.change_token(core_, list_, ticket, reply.free_permit);
      const bool contested = reply.partial || reply.free_permit != 0 || after_grant_message_;
      if (contested && !other_permit) {
        split_votes_.pause(now, took, spec(), core_.nodes.random());
      }
      poll_again_ = poll_again_ || contested;
    } else if (identity().unanswered_on != 0) {
      // That request may yet take the lock unnoticed, so a release of its token must follow it.
      identity_.change_token(core_, list_, ticket);
    }
    if (!waits() && !deadline_.in_first_attempt(split_votes_.resumes())) {
      give_up({});  // A single try has no time left for another request.
      return;
    }
    if (poll_again_) {
      poll();
    }
    set_limit();
  }

  void stay_in_list(const acquire_reply& reply, bool forgotten) {
    join_list();
    if (ticket == 0 && reply.ticket != 0) {
      ticket = reply.ticket;
      list_->sort_in(list_position_);
    }
    list_->set_queue_out_of_reach(reply.missed_queue);
    // While replicas are missing, each rival has the key while its own `WAIT` fails. If "busy"
    // ended the outage then, two waiters would keep each other from ever reaching `outage_timeout`.
    if (list_->outage && !core_.nodes.majority_could_grant()) {
      list_->outage->cause = {errc::unavailable,
                              "too few servers could grant it: they are down, refuse writes, or "
                              "lack the replicas that min_replicas asks for"};
    } else {
      core_.waiters.on_answer(*list_, forgotten && !rejoining_);
    }
    rejoining_ = false;
    core_.waiters.on_busy(*list_, *this, reply.time_left, reply.place);
  }

  void on_error(failure why, clock::time_point sent_at, bool missed_queue) {
    deadline_.first_attempt_pending = false;
    if (!waits() || !why.transient() || !core_.nodes.outage_may_end()) {
      give_up(std::move(why));
      return;
    }
    const bool had_won = std::exchange(state_, state::waiting) == state::fencing;
    join_list();
    list_->set_queue_out_of_reach(list_->queue_out_of_reach || missed_queue);
    // What only some nodes granted, or has no replica or fence, must be released. On one server the
    // token can stay, since this waiter will ask again. With no queue only the first waiter does.
    if (had_won || core_.nodes.is_redlock() || core_.nodes.options.min_replicas > 0 ||
        !spec().uses_queue) {
      identity_.change_token(core_);
    } else if (list_->queue_out_of_reach) {
      release_unanswered_token();
    }
    core_.waiters.on_failure(*list_, sent_at, std::move(why));
    set_limit();
  }

  [[nodiscard]] clock::time_point limit() const {
    return deadline_.for_timer(core_.nodes, state_ == state::throttled, list_);
  }

  void set_limit() {
    if (limit() != limit_timer_.due()) {
      core_.nodes.loop.set(limit_timer_, limit(), [this] { on_limit(); });
    }
  }

  void on_limit() {
    const auto self = shared_from_this();
    if (core_.nodes.now() < limit()) {
      set_limit();
    } else {
      give_up(deadline_.error_at_limit(core_.nodes, asking_since(), list_));
    }
  }

  void leave(bool won, bool next_must_poll) {
    assert(state_ != state::finished);
    state_ = state::finished;
    limit_timer_.cancel();
    split_votes_.cancel();
    if (list_ != nullptr) {
      list_->last_wait_won = won;
      core_.waiters.leave(*list_, list_position_, next_must_poll);
    }
  }

  void finish_with_hold(bool by_asking) {
    if (list_ != nullptr && by_asking) {
      core_.waiters.on_answer(*list_, false);
    }
    // With no queue, the next waiter has nothing to learn until this hold ends.
    leave(true, by_asking && identity().may_be_queued());
    std::exchange(on_done_, nullptr)({identity_.current()});
  }

  void give_up(std::optional<failure> why) {
    if (state_ == state::finished) {
      return;
    }
    leave(false, poll_again_ || state_ != state::waiting || split_votes_.cancel());
    core_.releaser.abandon(identity_.current(), [self = shared_from_this(), why = std::move(why)] {
      std::exchange(self->on_done_, nullptr)({.error = why});
    });
  }

  lock_core& core_;
  acquire_identity identity_;
  acquire_deadline deadline_;
  completion<hold_ptr> on_done_;

  wait_list* list_ = nullptr;
  wait_list::position list_position_;
  clock::time_point grant_ = never;  // From a message that it has not acted on yet.
  clock::time_point asked_at_{};
  split_vote_backoff split_votes_;
  timer limit_timer_;
  state state_ = state::waiting;
  bool poll_again_ = false;  // There was news while its request was open.
  bool rejoining_ = false;
  bool is_first_request_ = false;  // This and the next are about the open request.
  bool after_grant_message_ = false;
};

}  // namespace redlatch::detail
