#pragma once

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/commit_renewal.hpp>
#include <redlatch/detail/lock/lease_ops.hpp>
#include <redlatch/detail/store/guarded_call.hpp>
#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail {

/// Runs guarded commands at most once. No sending is ever repeated. If one gets no answer, the
/// hold's receipt is asked for: it either has the replies, or is made to cancel that sending. Only
/// then are the commands sent again, under a new number.
///
/// A hold has one receipt, so its calls run one after the other.
class guarded_op final : public std::enable_shared_from_this<guarded_op> {
 public:
  using batch_ptr = std::shared_ptr<const guarded_batch>;
  using result = outcome<std::vector<reply>>;

  /// A call has this many times `io_timeout`: to send, to find out, and to send again.
  static constexpr int round_trips = 3;

  guarded_op(lock_core& core, hold_ptr hold, batch_ptr batch, bool commit,
             completion<std::vector<reply>> on_done)
      : core_{core},
        hold_{std::move(hold)},
        batch_{std::move(batch)},
        on_done_{std::move(on_done)},
        commit_{commit} {}

  void start() {
    auto& calls = core_.guarded_calls[hold_.get()];
    calls.emplace_back([self = shared_from_this()] { self->begin(); });
    if (calls.size() == 1) {
      begin();
    }
  }

 private:
  enum class state : std::uint8_t {
    queued,       ///< Behind another call of the hold.
    sending,      ///< No earlier sending has run, or can run.
    finding_out,  ///< The last sending may have run, or may run yet.
    releasing,    ///< The outcome of a commit is known, but its hold may still be on the server.
    finished,
  };

  [[nodiscard]] node_group& nodes() const noexcept { return core_.nodes; }

  void begin() {
    assert(state_ == state::queued);
    const auto now = nodes().now();
    deadline_ = now + (round_trips * nodes().options.io_timeout);
    state_ = state::sending;
    if (commit_ && hold_->leases + hold_->locks == 1 && core_.renewer.check(*hold_, now)) {
      const auto end = hold_->validity.end();
      core_.holds.drop_lease_ref(*hold_);
      core_.renewer.end(*hold_, now);
      releases_ = true;
      renewal_ = std::make_shared<commit_renewal>(nodes(), core_.releaser, hold_, end);
      renewal_->renew_in((end - now) / 3);
    }
    send();
  }

  // Once a sending is in doubt, every later one must leave a receipt that keeps it from running.
  [[nodiscard]] std::chrono::milliseconds receipt_ttl() const {
    if (hold_->guarded_in_doubt) {
      return std::max<std::chrono::milliseconds>(late_request_time, time_to_find_out());
    }
    return batch_->read_only && !releases_ ? std::chrono::milliseconds{} : time_to_find_out();
  }

  [[nodiscard]] std::chrono::milliseconds time_to_find_out() const {
    return ((round_trips + 1) * nodes().options.io_timeout) + nodes().options.clock_offset;
  }

  void send() {
    assert(state_ == state::sending);
    const auto now = nodes().now();
    if (!releases_ && !core_.renewer.check(*hold_, now)) {
      conclude(lost());
      return;
    }
    const lock_spec& spec = *hold_->spec;
    guarded_call call{.number = ++core_.last_guarded_number, .receipt_ttl = receipt_ttl()};
    if (releases_) {
      call.release_after = hold_->min_hold_left(now);
      call.hand_over = nodes().hands_over(spec);
    }
    number_ = call.number;
    writes_seen_ = hold_->token_writes;
    receipt_kept_until_ = valid_until(now, call.receipt_ttl, nodes().options.clock_offset);
    ask(nodes().store().run_guarded(*hold_, batch_, call), &guarded_op::on_sent);
  }

  void find_out() {
    assert(state_ == state::finding_out);
    ask(nodes().store().find_receipt(*hold_, number_), &guarded_op::on_found);
  }

  void ask(store_request request, void (guarded_op::*then)(const node_result&)) {
    quorum_request::start(
        nodes(), {.request = std::move(request),
                  .deadline = std::min(deadline_, nodes().io_deadline()),
                  .on_node_result = [self = shared_from_this(), then](const node_result& said) {
                    (*self.*then)(said);
                  }});
  }

  void on_sent(const node_result& said) {
    assert(state_ == state::sending);
    // A yes that is an error is one that too few replicas confirmed.
    const bool in_doubt = said.may_have_run || said.answer_is_yes();
    if (said.answer.text == receipt_state::partly_refused && !said.answer.elements.empty()) {
      // The receipt cannot tell more, since its own write may be the one that was refused.
      conclude(unknown(
          "each command ran once or not at all, as a part of the transaction was refused: " +
          printable(said.answer.elements.front().text)));
    } else if (said.yes()) {
      on_ran(said.answer);
    } else if (in_doubt && (releases_ || !batch_->read_only)) {
      state_ = state::finding_out;
      needs_release_ = true;
      find_out();
    } else if (!said.error) {
      core_.renewer.lose(*hold_, not_on_the_server);
      conclude(lost());
    } else if (!try_again(*said.error, &guarded_op::send)) {
      conclude({.error = said.error});
    }
  }

  void on_found(const node_result& said) {
    assert(state_ == state::finding_out);
    if (!said.yes()) {
      const failure why = said.error.value_or(failure{errc::protocol, "the receipt is malformed"});
      if (!try_again(why, &guarded_op::find_out)) {
        conclude(
            unknown("the commands ran once or not at all, and asking which failed: " + why.text));
      }
    } else if (said.answer.text != receipt_state::cancelled) {
      on_ran(said.answer);
    } else if (nodes().now() >= receipt_kept_until_) {
      conclude(unknown("the commands ran once or not at all, and their receipt may have expired"));
    } else {
      hold_->guarded_in_doubt = true;
      state_ = state::sending;
      const failure why{errc::unavailable, "the commands did not reach the server in time"};
      if (!try_again(why, &guarded_op::send)) {
        conclude({.error = why});
      }
    }
  }

  // Takes the step after a pause. False if that is of no use, or there is no time for it.
  bool try_again(const failure& why, void (guarded_op::*step)()) {
    using std::chrono::milliseconds;
    const auto when =
        nodes().now() + pauses_.next(milliseconds{2}, milliseconds{100}, nodes().random());
    // A request with hardly any time would only put the outcome in doubt.
    const auto least =
        std::min<clock::duration>(nodes().options.io_timeout / 2, first_attempt_time);
    if (!why.transient() || when + least >= deadline_) {
      return false;
    }
    nodes().loop.set(pause_, when, [this, step] { (*shared_from_this().*step)(); });
    return true;
  }

  void on_ran(const reply& answer) {
    if (answer.text == receipt_state::no_replies ||
        answer.elements.size() != batch_->commands.size()) {
      conclude(unknown("the commands ran, but their replies were lost"));
      return;
    }
    needs_release_ = needs_release_ || answer.text == receipt_state::not_released;
    ran_ = true;
    const auto own = answer.elements.end() - static_cast<std::ptrdiff_t>(batch_->own_commands);
    const auto failed =
        std::ranges::find(own, answer.elements.end(), reply_type::error, &reply::type);
    if (failed == answer.elements.end()) {
      conclude({{answer.elements.begin(), commit_ ? own : answer.elements.end()}});
    } else if (own == answer.elements.begin()) {
      conclude({.error = classify_error(failed->text)});
    } else {
      conclude(
          unknown("the commands ran, but the result was not stored: " + printable(failed->text)));
    }
  }

  static result lost() {
    return {.error = failure{errc::lease_lost, "the hold had ended, so no command ran"}};
  }

  result unknown(std::string text) {
    hold_->guarded_in_doubt = true;
    return {.error = failure{errc::outcome_unknown, std::move(text)}};
  }

  void conclude(result found) {
    result_ = std::move(found);
    renewal_.reset();
    if (!releases_) {
      if (commit_) {
        start_release(core_, hold_);
      }
      finish();
      return;
    }
    state_ = state::releasing;
    const auto held_for = nodes().now() - hold_->acquired;
    // Another request may have run after the commit, or may yet. Only a release mends that.
    const bool may_be_undone = hold_->unanswered_on != 0 || hold_->requests_in_flight > 0 ||
                               hold_->token_writes != writes_seen_;
    if (ran_ && !needs_release_ && !may_be_undone) {
      hold_->enter(hold_phase::retired);
      hold_->released_on = nodes().everyone();
      core_.holds.report_release(*hold_, held_for, release_result::released);
      finish();
    } else {
      release(held_for);
    }
  }

  void release(clock::duration held_for) {
    const errc code = result_.error ? result_.error->code : errc{};
    const bool was_lost = code == errc::lease_lost;
    if (was_lost) {
      core_.holds.report_release(*hold_, held_for, release_result::lost);
    }
    const auto self = shared_from_this();
    // It waits only briefly for a server that has just been silent, or if the release could last
    // beyond the call's deadline.
    const bool brief = code == errc::unavailable || code == errc::outcome_unknown ||
                       deadline_ < nodes().io_deadline();
    const auto until = brief ? core_.releaser.end_of_brief_wait() : never;
    const release_op::listener then =
        brief ? core_.releaser.with_timeout(until, [self] { self->finish(); })
              : [self](release_result, const failure&) { self->finish(); };
    core_.releaser.start(
        hold_, {.awaited_until = until},
        [self, then, held_for, was_lost](release_result released, const failure& why) {
          // If the commit may have released, "not held" is what success looks like.
          const bool by_commit =
              released == release_result::lost && (self->ran_ || self->needs_release_);
          if (!was_lost) {
            self->core_.holds.report_release(*self->hold_, held_for,
                                             by_commit ? release_result::released : released, why);
          }
          then(released, why);
        });
  }

  void finish() {
    assert(state_ != state::finished && state_ != state::queued);
    state_ = state::finished;
    const auto self = shared_from_this();
    const auto calls = core_.guarded_calls.find(hold_.get());
    calls->second.pop_front();
    if (calls->second.empty()) {
      core_.guarded_calls.erase(calls);
    } else {
      nodes().loop.post(calls->second.front());
    }
    if (result_.error) {
      result_.error = nodes().about_lock(hold_->spec->key, *result_.error);
    }
    std::exchange(on_done_, nullptr)(std::move(result_));
  }

  lock_core& core_;
  hold_ptr hold_;
  batch_ptr batch_;
  completion<std::vector<reply>> on_done_;
  result result_;
  clock::time_point deadline_{};
  // About the last sending:
  std::uint64_t number_ = 0;
  std::uint16_t writes_seen_ = 0;  // `hold::token_writes`
  clock::time_point receipt_kept_until_{};
  backoff pauses_;
  timer pause_;
  std::shared_ptr<commit_renewal> renewal_;
  state state_ = state::queued;
  bool commit_;
  bool releases_ = false;  // It is a commit of the hold's only lease, and has ended the hold.
  bool ran_ = false;
  bool needs_release_ = false;  // Whether the script released is not certain.
};

/// `lease::execute`, for a `checked_batch`. It gives the replies to all of the commands.
inline void start_execute(lock_core& core, const hold_ptr& hold, guarded_op::batch_ptr batch,
                          completion<std::vector<reply>> on_done) {
  std::make_shared<guarded_op>(core, hold, std::move(batch), false, std::move(on_done))->start();
}

/// `lease::commit`. It gives up one lease of the hold whatever the outcome, and gives the replies
/// to the user's commands.
inline void start_commit(lock_core& core, const hold_ptr& hold, guarded_op::batch_ptr batch,
                         completion<std::vector<reply>> on_done) {
  std::make_shared<guarded_op>(core, hold, std::move(batch), true, std::move(on_done))->start();
}

}  // namespace redlatch::detail
