#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/api/claim_arguments.hpp>
#include <redlatch/detail/lock/acquire_deadline.hpp>
#include <redlatch/detail/lock/acquire_reply.hpp>
#include <redlatch/detail/lock/lock_core.hpp>

namespace redlatch::detail {

/// What the first request of `once` found.
struct claim_reply {
  /// Set if it took the lock and counted an attempt.
  hold_ptr hold;
  /// The `record_field`s from before that. They are nil if the request told nothing.
  std::vector<reply> record = std::vector<reply>(record_field_count, {.type = reply_type::nil});
};

/// The first request of `once`, which settles the two common cases in one round trip: the result is
/// there, or the lock is free. In any other case the caller goes on to wait for the lock.
class claim_op final : public window_user,
                       public cancellable,
                       public std::enable_shared_from_this<claim_op> {
 public:
  claim_op(lock_core& core, const spec_ptr& spec, claim_arguments arguments,
           completion<claim_reply> on_done)
      : core_{core},
        arguments_{std::move(arguments)},
        hold_{new_hold(core.nodes, spec)},
        deadline_{core.nodes.now(), arguments_.timeout},
        on_done_{std::move(on_done)} {}

  void start() {
    core_.running.add(shared_from_this());
    if (core_.closed || !core_.nodes.options.scripting ||
        core_.window.admits(acquire_priority::normal)) {
      begin();
      return;
    }
    core_.window.wait(acquire_priority::normal, shared_from_this());
    // After this time the caller goes on to its acquire, which can tell an outage from a queue.
    core_.nodes.loop.set(limit_timer_, std::min(limit(), core_.nodes.io_deadline()), [this] {
      on_error({errc::unavailable, "too many acquires are waiting for the server"}, false);
    });
  }

  /// It then finds nothing.
  void cancel() override {
    if (state_ != state::finished) {
      finish({});
    }
  }

 private:
  enum class state : std::uint8_t { throttled, asking, asking_again, finished };

  [[nodiscard]] clock::time_point limit() const { return deadline_.limit(core_.nodes); }

  void on_turn() override {
    // Under overload, every call would get its turn too late for an answer, and none would succeed.
    const auto answered_at = core_.nodes.now() + (3 * core_.nodes.health.front().round_trip / 2);
    if (state_ == state::throttled && answered_at < limit()) {
      begin();
    }
  }

  void begin() {
    state_ = state::asking;
    // A request that timed out with the call, after a moment, could cost a healthy connection.
    core_.nodes.loop.set(limit_timer_, deadline_.for_timer(core_.nodes, false),
                         [this] { on_error(no_answer_in_time(), false); });
    core_.closed ? finish({}) : send();
  }

  void send() {
    quorum_request::parameters given{
        .request = core_.nodes.store().claim(*hold_, unanswered_.get(), arguments_,
                                             core_.nodes.options.min_replicas > 0),
        .deadline = deadline_.for_attempt(core_.nodes),
        .on_decision = [self = shared_from_this()](const quorum_request& asked) {
          asked.for_each_result([&](const node_result& said) { self->on_result(asked, said); });
          if (self->core_.nodes.options.scripting) {
            self->core_.window.on_answered(asked, self->core_.nodes.now());
          }
        }};
    if (core_.nodes.options.scripting) {
      core_.window.on_sent();
      core_.releaser.send_token(hold_, std::move(given));
    } else {
      quorum_request::start(core_.nodes, std::move(given));
    }
  }

  void on_result(const quorum_request& asked, const node_result& said) {
    if (state_ == state::finished) {
      return;
    }
    const bool took_lock = said.field(took_lock_field) == 1;
    if (!took_lock && said.answer.elements.size() >= record_field_count) {
      hold_->maybe_stored_on = hold_->unanswered_on;
    }
    if (said.error) {
      on_error(*said.error, said.may_have_run);
      return;
    }
    claim_reply found;
    const acquire_reply acquired = acquire_reply::read(core_.nodes, asked, *hold_->spec);
    if (took_lock && acquired.won && !core_.closed) {
      hold_->validity.begin(acquired.valid_until);
      metrics::count(*hold_->spec, &counters::attempts);
      core_.holds.begin(hold_, deadline_.started_at(), arguments_.by);
      found.hold = hold_;
    }
    if (said.answer.elements.size() >= record_field_count) {
      found.record = said.answer.elements;
    }
    finish({std::move(found)});
  }

  void on_error(const failure& why, bool may_have_run) {
    const auto now = core_.nodes.now();
    if (why.transient() && may_have_run && state_ == state::asking && now < limit() &&
        !core_.closed) {
      // That request may yet arrive, so no hold begins under its token. If it has run, the new
      // token takes its place. Otherwise it would count as an attempt that died.
      state_ = state::asking_again;
      unanswered_ = std::exchange(hold_, new_hold(core_.nodes, hold_->spec));
      send();
    } else if (!why.transient() || !deadline_.may_wait_at(now)) {
      finish({.error = why});
    } else {
      finish({});
    }
  }

  void finish(outcome<claim_reply> found) {
    assert(state_ != state::finished);
    state_ = state::finished;
    limit_timer_.cancel();
    const auto kept = core_.running.remove(*this);
    const lock_spec& spec = *hold_->spec;
    if (unanswered_) {
      core_.releaser.discard(unanswered_);
    }
    if (found.value.hold) {
      std::exchange(on_done_, nullptr)(std::move(found));
      return;
    }
    if (core_.closed || found.error) {
      found.error = core_.explain(spec.key, found.error);
      metrics::count(spec, &counters::attempts);
      core_.metrics.failed(spec, core_.nodes.now() - deadline_.started_at(), *found.error);
    }
    core_.releaser.abandon(hold_, [self = shared_from_this(), found = std::move(found)]() mutable {
      std::exchange(self->on_done_, nullptr)(std::move(found));
    });
  }

  lock_core& core_;
  claim_arguments arguments_;
  hold_ptr hold_;
  hold_ptr unanswered_;  // The token of the first request, while it is `asking_again`.
  acquire_deadline deadline_;
  completion<claim_reply> on_done_;
  timer limit_timer_;
  state state_ = state::throttled;
};

/// The lock must be a mutex on one master.
inline cancel_handle start_claim(lock_core& core, const spec_ptr& spec, claim_arguments arguments,
                                 completion<claim_reply> on_done) {
  spec->record_ttl = arguments.record_ttl;
  const auto op = std::make_shared<claim_op>(core, spec, std::move(arguments), std::move(on_done));
  op->start();
  return op;
}

/// Deletes the record of a key of `once`, and says whether there was one.
inline void start_forget(lock_core& core, const spec_ptr& spec, completion<bool> on_done) {
  if (core.closed) {
    on_done({.error = core.refusal(spec->key)});
    return;
  }
  quorum_request::start(
      core.nodes,
      {.request = core.nodes.store().forget(*spec),
       .deadline = core.nodes.io_deadline(),
       .on_node_result = [&core, spec, done = std::move(on_done)](const node_result& said) {
         done(said.error ? outcome<bool>{.error = core.nodes.about_lock(spec->key, *said.error)}
                         : outcome<bool>{said.answer.integer > 0});
       }});
}

}  // namespace redlatch::detail
