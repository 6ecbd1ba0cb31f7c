#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/acquire_op.hpp>
#include <redlatch/detail/lock/lease_ops.hpp>
#include <redlatch/detail/util/lock_order_plan.hpp>

namespace redlatch::detail {

/// Acquires several names under one token. Each group of keys that share a server or slot is taken
/// by one script. While a name is busy, it waits for that one as a plain mutex would. That hold is
/// a *placeholder*, which the next script takes over.
///
/// It completes as `acquire_op` does.
class multi_acquire_op final : public cancellable,
                               public window_user,
                               public std::enable_shared_from_this<multi_acquire_op> {
 public:
  multi_acquire_op(lock_core& core, spec_ptr spec, clock::time_point started_at,
                   clock::duration timeout, completion<hold_ptr> on_done)
      : core_{core},
        spec_{std::move(spec)},
        deadline_{started_at, timeout},
        on_done_{std::move(on_done)} {}

  /// It never completes inside this call. The caller keeps it alive until it does.
  void start() { take_all(); }

  void cancel() override {
    cancelled_ = true;
    if (state_ == state::throttled || state_ == state::taking) {
      roll_back({});
    } else if (const auto waiting = placeholder_op_) {  // NOLINT(performance-*): it resets that
      waiting->cancel();
    } else if (pause_.due() != never) {
      pause_.fire();
    }
  }

 private:
  enum class state : std::uint8_t {
    waiting,       ///< For a placeholder, or the end of a pause.
    throttled,     ///< For room in the `acquire_window`, to begin a pass.
    taking,        ///< For the answers of one pass over the names, and for the fence.
    rolling_back,  ///< For the release of what a pass took.
    finished,
  };

  static constexpr clock::duration longest_pause = std::chrono::milliseconds{200};

  // Why a pass is undone.
  struct pass_failure {
    std::size_t busy = 0;  // The index of a name that it could not take.
    std::optional<failure> error{};
    bool again = false;  // Another pass follows at once.
  };

  // As `next` of `wait_for_name`: it waits for the one name only.
  static constexpr std::size_t no_more_names = SIZE_MAX;

  using group = std::vector<std::size_t>;  // Indexes of keys.

  [[nodiscard]] clock::duration time_left() const { return deadline_.time_left(core_.nodes.now()); }

  [[nodiscard]] bool must_end() const {
    return final_error_ || cancelled_ || time_left() == clock::duration::zero();
  }

  void take_all() {
    assert(state_ == state::waiting || state_ == state::rolling_back);
    hold_ = new_hold(core_.nodes, spec_);
    grouping_ = keys_go_alone_ ? key_grouping::none : core_.nodes.grouping;
    pass_started_at_ = core_.nodes.now();
    valid_until_ = never;
    group all(spec_->keys().size());
    std::iota(all.begin(), all.end(), std::size_t{});
    groups_ = into_batches(std::move(all), grouping_, max_names, [this](std::size_t index) {
      return std::pair<storage, std::string_view>{storage::string_key, spec_->keys()[index]};
    });
    hold_->taken_apart = groups_.size() > 1;
    open_groups_ = groups_.size();
    votes_ = std::vector<vote_check>(groups_.size());
    if (core_.window.admits(acquire_priority::normal)) {
      begin_pass();
    } else {
      enter(state::throttled);
      core_.window.wait(acquire_priority::normal, shared_from_this());
    }
  }

  void enter(state next) {
    state_ = next;
    core_.nodes.loop.set(limit_timer_, deadline_.for_timer(core_.nodes, next == state::throttled),
                         [this] { on_limit(); });
  }

  void on_turn() override {
    if (state_ != state::throttled) {
      return;
    }
    if (deadline_.waits() && core_.window.has_timed_out(core_.nodes, pass_started_at_)) {
      roll_back({.error = core_.window.outage()});
    } else {
      pass_started_at_ = core_.window.held_up_since(pass_started_at_);
      begin_pass();
    }
  }

  // If rivals sent all their groups at once, each could take some and all could fail.
  void begin_pass() {
    enter(state::taking);
    send(0);
  }

  void send(std::size_t index) {
    std::vector<std::string> keys;
    keys.reserve(groups_[index].size());
    for (const std::size_t key : groups_[index]) {
      keys.push_back(spec_->keys()[key]);
    }
    std::vector<std::string> tokens;
    for (const hold_ptr& each : placeholders_) {
      if (std::ranges::binary_search(keys, each->spec->key)) {
        tokens.push_back(core_.nodes.store().token(*each));
      }
    }
    const bool check_routing = spec_->all_keys->routing_checked_on != core_.nodes.everyone();
    core_.window.on_sent();
    core_.releaser.send_token(
        hold_, {.request = core_.nodes.scripts().acquire_all(*hold_, keys, tokens, check_routing),
                .deadline = deadline_.for_attempt(core_.nodes),
                .wait = wait_for::stragglers_briefly,
                .on_decision = [self = shared_from_this(), pass = hold_,
                                index](const quorum_request& asked) {
                  if (!pass->retired()) {
                    self->on_decision(index, asked);
                  }
                  self->core_.window.on_answered(asked, self->core_.nodes.now());
                }});
  }

  void on_decision(std::size_t index, const quorum_request& asked) {
    assert(state_ == state::taking);
    answered_ = true;
    acquire_reply reply = acquire_reply::read(core_.nodes, asked, *spec_);
    std::int64_t busy = 0;
    asked.for_each_result([&](const node_result& each) { busy = std::max(busy, each.field(0)); });
    const bool regroup = groups_[index].size() > 1 && update_grouping(asked, busy);
    if (regroup || !reply.won) {
      roll_back({.busy = groups_[index][static_cast<std::size_t>(busy) % groups_[index].size()],
                 .error = std::move(reply.error),
                 .again = regroup});
      return;
    }
    if (votes_[index].must_repeat(core_.nodes, asked, reply.valid_until)) {
      send(index);
      return;
    }
    valid_until_ = std::min(valid_until_, reply.valid_until);
    for (std::size_t next = 1; index == 0 && next < groups_.size(); ++next) {
      send(next);
    }
    if (--open_groups_ > 0) {
      return;
    }
    if (hold_->may_return() && !core_.nodes.is_redlock()) {
      roll_back({.again = true});
    } else {
      confirm();
    }
  }

  // Learns from the nodes' answers how keys may be grouped. Returns true if these must go apart.
  bool update_grouping(const quorum_request& asked, std::int64_t busy) {
    // If Redlock's nodes refuse for different names, each name may have a majority of its own.
    keys_go_alone_ = keys_go_alone_ || asked.any_result([&](const node_result& each) {
      return each.met_migration || (!asked.count().granted() && each.no() && each.field(0) != busy);
    });
    if (asked.any_result(failed_routing_check)) {
      on_routing_check_failed(asked.sent_at());
      return true;
    }
    return keys_go_alone_ || core_.nodes.grouping != grouping_;
  }

  static bool failed_routing_check(const node_result& result) {
    return result.answer.type == reply_type::error &&
           result.answer.text == script_store::keys_apart;
  }

  // A key that is read back too late is missing on any server. Then only a second failure counts.
  void on_routing_check_failed(clock::time_point sent_at) {
    const bool in_time =
        core_.nodes.now() < valid_until(sent_at, spec_->ttl, core_.nodes.options.clock_offset);
    if (in_time || routing_check_has_failed_) {
      core_.nodes.grouping = key_grouping::none;
    }
    routing_check_has_failed_ = true;
  }

  void confirm() {
    hold_->validity.begin(valid_until_);
    auto on_status = [self = shared_from_this(), pass = hold_](const hold_status& status) {
      if (pass->retired()) {
        return;
      }
      if (status.value) {
        self->finish({pass});
      } else {
        self->roll_back({.error = failure_after_win(status)});
      }
    };
    if (spec_->fenced) {
      fence_op::start(core_.nodes, hold_, 0, std::move(on_status));
    } else {
      on_status({hold_->validity.stands(core_.nodes.now())});
    }
  }

  void on_limit() {
    const auto since = core_.nodes.now() - first_attempt_time;
    const bool silent = state_ == state::throttled ? !core_.nodes.answered_since(since)
                                                   : !answered_ || pass_started_at_ <= since;
    roll_back({.error = silent ? std::optional{no_answer_in_time()} : std::nullopt});
  }

  void roll_back(pass_failure why) {
    assert(state_ == state::throttled || state_ == state::taking);
    state_ = state::rolling_back;
    limit_timer_.cancel();
    error_ = std::move(why.error);
    failing_for_ += core_.nodes.now() - pass_started_at_;
    final_error_ = error_ && (!error_->transient() || !core_.nodes.outage_may_end() ||
                              failing_for_ >= to_timeout(core_.nodes.options.outage_timeout));
    core_.releaser.abandon(hold_, [self = shared_from_this(), busy = why.busy, again = why.again] {
      self->after_roll_back(busy, again);
    });
  }

  void after_roll_back(std::size_t busy, bool again) {
    if (again && !cancelled_) {
      take_all();
      return;
    }
    release_placeholders();
    if (must_end()) {
      finish({.error = error_});
    } else if (error_) {
      ride_out_outage(busy);
    } else {
      failing_for_ = next_pause_ = {};
      plan_.blocked_at(busy);
      const bool waits_for_all = plan_.secondary_timeout() > clock::duration::zero();
      wait_for_name(plan_.first(), forever, waits_for_all ? 1 : no_more_names);
    }
  }

  // Waiting for a name that is out of reach, with nothing held, rides out its outage. If the name
  // can be had alone and only the pass fails, this would be a busy loop, so the pauses grow.
  void ride_out_outage(std::size_t index) {
    state_ = state::waiting;
    const auto pause = std::min(next_pause_, time_left());
    next_pause_ = std::min(next_pause_ + (longest_pause / 20), longest_pause);
    failing_for_ += pause;
    core_.nodes.loop.set(pause_, core_.nodes.now() + pause, [this, index] {
      const auto self = shared_from_this();
      must_end() ? finish({.error = error_}) : wait_for_name(index, forever, no_more_names);
    });
  }

  // Afterwards it waits for the names from `next` on, if there are any.
  void wait_for_name(std::size_t index, clock::duration timeout, std::size_t next) {
    state_ = state::waiting;
    auto placeholder = std::make_shared<lock_spec>();
    placeholder->key = spec_->keys()[index];
    placeholder->ttl = spec_->ttl;
    placeholder->renewed_for = forever;
    placeholder->retry = spec_->retry;
    placeholder->uses_queue = spec_->uses_queue;
    placeholder_op_ = std::make_shared<acquire_op>(
        core_, placeholder, core_.nodes.now(), as_wait(std::min(timeout, time_left())),
        [this, next, timeout, since = core_.nodes.now()](outcome<hold_ptr> result) {
          const auto took = core_.nodes.now() - since;
          if (took > core_.nodes.options.io_timeout) {
            failing_for_ = {};  // The next pass does not follow the last one at once.
          }
          on_placeholder(std::move(result), next, took >= timeout);
        });
    placeholder_op_->start();
  }

  void on_placeholder(outcome<hold_ptr> result, std::size_t next, bool timed_out) {
    assert(state_ == state::waiting);
    const auto self = shared_from_this();
    placeholder_op_.reset();
    final_error_ = result.error && !timed_out;
    error_ = std::move(result.error);
    const bool won = result.value != nullptr;
    if (won) {
      core_.holds.begin(result.value, deadline_.started_at(), owner_kind::lease);
      placeholders_.push_back(std::move(result.value));
    }
    const bool waits_on = next < spec_->keys().size();
    if (must_end() && (!won || waits_on)) {
      finish({.error = error_});
    } else if (won && waits_on) {
      wait_for_name(next, plan_.secondary_timeout(), next + 1);
    } else {
      take_all();
    }
  }

  void release_placeholders() {
    for (const hold_ptr& each : std::exchange(placeholders_, {})) {
      start_release(core_, each);
    }
  }

  void finish(outcome<hold_ptr> result) {
    assert(state_ != state::finished);
    state_ = state::finished;
    limit_timer_.cancel();
    release_placeholders();
    std::exchange(on_done_, nullptr)(std::move(result));
  }

  lock_core& core_;
  spec_ptr spec_;
  acquire_deadline deadline_;
  completion<hold_ptr> on_done_;
  lock_order_plan plan_;
  std::vector<hold_ptr> placeholders_;
  std::shared_ptr<acquire_op> placeholder_op_;
  std::optional<failure> error_;
  clock::duration failing_for_{};  // The time of the passes that failed in a row, with pauses.
  clock::duration next_pause_{};
  timer limit_timer_;
  timer pause_;

  // The present pass:
  hold_ptr hold_;
  std::vector<group> groups_;
  std::vector<vote_check> votes_;  // For each group.
  std::size_t open_groups_ = 0;
  clock::time_point pass_started_at_{};
  clock::time_point valid_until_{};
  key_grouping grouping_ = key_grouping::any;

  state state_ = state::waiting;
  bool answered_ = false;
  bool cancelled_ = false;
  bool routing_check_has_failed_ = false;
  bool keys_go_alone_ = false;
  bool final_error_ = false;  // Waiting will not mend `error_`.
};

}  // namespace redlatch::detail
