#pragma once

#include <cassert>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include <redlatch/detail/lock/multi_acquire_op.hpp>

namespace redlatch::detail {

struct acquire_arguments {
  spec_ptr spec;
  /// Zero is a single try.
  clock::duration timeout = forever;
  owner_kind by = owner_kind::lease;
  /// Somebody may cancel it, so that it is no deadlock to wait for a lock that `who` holds.
  bool may_be_cancelled = false;
  /// Only for the blocking calls.
  owner who{};
};

/// One call by the user that acquires. It runs the state machine that suits the lock, begins the
/// hold, and counts and reports how the call ended.
class acquire_call final : public cancellable {
 public:
  acquire_call(lock_core& core, acquire_arguments arguments, completion<hold_ptr> on_done)
      : core_{core},
        arguments_{std::move(arguments)},
        started_at_{core.nodes.now()},
        on_done_{std::move(on_done)} {}

  /// It must be in `lock_core::running`.
  void start() {
    if (core_.releaser.is_releasing(*arguments_.spec, started_at_)) {
      // That release may not have been sent yet. It is posted already, so this goes out behind it.
      may_meet_own_key_ = true;
      core_.nodes.loop.post([this] { run(arguments_.timeout); });
    } else {
      run(arguments_.timeout);
    }
  }

  void cancel() override {
    cancelled_ = true;
    if (const auto running = op_) {  // NOLINT(performance-unnecessary-copy-*): it may reset that
      running->cancel();
    } else if (pause_ && pause_->due() != never) {
      pause_->fire();
    }
  }

 private:
  void run(clock::duration timeout) {
    if (cancelled_) {
      finish({});
    } else if (arguments_.spec->all_keys) {
      run_as<multi_acquire_op>(timeout);
    } else {
      run_as<acquire_op>(timeout);
    }
  }

  template <class Op>
  void run_as(clock::duration timeout) {
    // A wait with no deadline counts only `outage_timeout` from this, and each run gets that anew.
    const auto started_at = timeout == forever ? core_.nodes.now() : started_at_;
    auto made =
        make_cached<Op>(core_, arguments_.spec, started_at, timeout,
                        [this](outcome<hold_ptr> result) { on_outcome(std::move(result)); });
    Op& op = *made;
    op_ = std::move(made);
    op.start();
  }

  void on_outcome(outcome<hold_ptr> result) {
    op_.reset();
    // If this client's own release had to be sent again, the acquire overtook it. A long wait is
    // then handed the lock, but a short one needs another try.
    const bool busy = !result.value && !result.error;
    if (busy && std::exchange(may_meet_own_key_, false) &&
        arguments_.timeout < first_attempt_time) {
      try_after_own_release();
    } else if (result.error && outlasts(*result.error)) {
      const lock_spec& spec = *arguments_.spec;
      core_.metrics.failed(spec, core_.nodes.now() - started_at_,
                           core_.nodes.about_lock(spec.key, *result.error));
      metrics::count(spec, &counters::attempts);
      // If `outage_timeout` is very short, this would otherwise be a busy loop.
      pause(std::chrono::milliseconds{100}, [this] { run(forever); });
    } else {
      finish(std::move(result));
    }
  }

  [[nodiscard]] bool outlasts(const failure& why) const {
    return arguments_.spec->outlasts_outages_in(arguments_.timeout) && why.transient() &&
           core_.nodes.outage_may_end() && !cancelled_;
  }

  void pause(clock::duration length, std::function<void()> then) {
    pause_ = std::make_unique<timer>();
    core_.nodes.loop.set(*pause_, core_.nodes.now() + length, std::move(then));
  }

  void try_after_own_release() {
    const auto now = core_.nodes.now();
    const auto limit = arguments_.timeout > clock::duration::zero()
                           ? first_attempt_time
                           : core_.nodes.options.io_timeout;
    // The second try has only what is left of the call's time, and needs enough for an answer.
    if (now >= started_at_ + (limit / 2)) {
      finish({});
    } else if (!cancelled_ && core_.releaser.is_releasing(*arguments_.spec, started_at_)) {
      pause(std::chrono::milliseconds{1}, [this] { try_after_own_release(); });
    } else {
      run(std::min(arguments_.timeout, clock::duration{1}));
    }
  }

  void finish(outcome<hold_ptr> result) {
    assert(on_done_);
    const auto self = core_.running.remove(*this);
    const lock_spec& spec = *arguments_.spec;
    const auto waited = core_.nodes.now() - started_at_;
    if (result.value) {
      assert(core_.nodes.is_redlock() || !result.value->may_return());
      core_.holds.begin(result.value, started_at_, arguments_.by, std::move(arguments_.who));
    } else if (core_.closed || (result.error && !cancelled_)) {
      result.error = core_.explain(spec.key, result.error);
      core_.metrics.failed(spec, waited, *result.error);
    } else if (cancelled_) {
      result.error.reset();
      metrics::count(spec, &counters::cancelled);
    } else if (arguments_.timeout > clock::duration::zero()) {
      metrics::count(spec, &counters::timeouts);
      core_.metrics.report(spec, event_type::timed_out, waited);
    } else {
      metrics::count(spec, &counters::busy);
    }
    std::exchange(on_done_, nullptr)(std::move(result));
  }

  lock_core& core_;
  acquire_arguments arguments_;
  clock::time_point started_at_;
  completion<hold_ptr> on_done_;
  std::shared_ptr<cancellable> op_;
  std::unique_ptr<timer> pause_;
  bool cancelled_ = false;
  bool may_meet_own_key_ = false;
};

/// A reentrant lock's leases must count as their thread's, and a semaphore's permits never do.
inline owner_kind owner_kind_for(const lock_spec& spec, owner_kind asked) noexcept {
  if (spec.kind == kind::semaphore && asked == owner_kind::scope) {
    return owner_kind::lease;
  }
  return asked == owner_kind::lease && spec.reentrant && spec.traits().exclusive ? owner_kind::scope
                                                                                 : asked;
}

/// Acquires a lock of any kind. It completes with the hold, or with null if the lock stayed busy or
/// the wait was cancelled. With `cancelled`, it only re-enters.
inline cancel_handle start_acquire(lock_core& core, acquire_arguments arguments,
                                   completion<hold_ptr> on_done, bool cancelled = false) {
  const lock_spec& spec = *arguments.spec;
  arguments.by = owner_kind_for(spec, arguments.by);
  outcome<hold_ptr> known = core.closed ? outcome<hold_ptr>{.error = core.refusal(spec.key)}
                                        : core.holds.reenter(spec, arguments.by, arguments.who);
  if (!known.value && !known.error && arguments.timeout > clock::duration::zero()) {
    const bool endless = arguments.timeout == forever && !arguments.may_be_cancelled;
    known.error = core.holds.find_deadlock(spec, endless, arguments.who);
  }
  if (known.error && !core.closed) {
    metrics::count(spec, &counters::attempts);
    core.metrics.failed(spec, {}, *known.error);
  }
  if (known.value || known.error) {
    on_done(std::move(known));
    return {};
  }
  metrics::count(spec, &counters::attempts);
  const auto call = make_cached<acquire_call>(core, std::move(arguments), std::move(on_done));
  if (cancelled) {
    call->cancel();
  }
  core.running.add(call);
  call->start();
  return call;
}

}  // namespace redlatch::detail
