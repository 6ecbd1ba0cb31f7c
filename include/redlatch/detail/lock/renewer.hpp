#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/hold_heap.hpp>
#include <redlatch/detail/lock/metrics.hpp>
#include <redlatch/detail/lock/owned_holds.hpp>
#include <redlatch/detail/lock/renew_op.hpp>
#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail {

/// Looks after the holds in the phase `held`: renews each at a third of its ttl, retries until its
/// end, and declares it lost when that comes.
class renewer {
 public:
  renewer(node_group& nodes, observer& outside, metrics& counts, release_queue& releaser,
          owned_holds& owned)
      : nodes_{nodes}, observer_{outside}, metrics_{counts}, releaser_{releaser}, owned_{owned} {}

  /// Takes on a hold that has just been won. Short grants are extended to the ttl together,
  /// at the end of this turn of the loop. That request is written before any acquire returns.
  void begin(const hold_ptr& hold, clock::time_point now) {
    hold->enter(hold_phase::held);
    hold->acquired = now;
    hold->renew_at = hold->short_grant ? never : regular_renewal(*hold, now);
    plan(hold);
    if (hold->short_grant) {
      if (granted_.empty()) {
        nodes_.loop.post([this] { extend_grants(); });
      }
      granted_.push_back(hold);
    }
  }

  /// Lets go of a hold that is about to be released or detached. The caller keeps it alive.
  void end(hold& hold, clock::time_point now) {
    hold.enter(hold_phase::ended);
    holds_.remove(hold);
    observer_.on_hold_ended(hold);  // First, or the expiry queue could take the end for a loss.
    hold.validity.finish();
    metrics::ended(*hold.spec, now - hold.acquired);
  }

  /// Ends a hold as lost, unless it has ended. The caller keeps it alive.
  void lose(hold& hold, std::string_view why) {
    if (hold.held()) {
      const auto now = nodes_.now();
      end(hold, now);
      report_loss(hold, now - hold.acquired, why);
    }
  }

  /// Ends as lost the holds of a key that began by `time`.
  void lose_all(std::string_view key, clock::time_point time) {
    // Losing a hold changes the heap, so this goes through a copy.
    for (const auto& [due, hold] : std::vector{holds_.all()}) {
      const auto keys = hold->spec->keys();
      if (hold->acquired <= time && std::ranges::find(keys, key) != keys.end()) {
        lose(*hold, not_on_the_server);
      }
    }
  }

  /// Says whether a hold still stands, and ends it as lost if its time has run out.
  bool check(hold& hold, clock::time_point now) {
    if (hold.validity.stands(now)) {
      return true;
    }
    const bool wanted = renewable(hold, now) && hold.referenced();
    lose(hold, wanted ? "no renewal was confirmed in time" : "its time ran out");
    return false;
  }

  void report_loss(hold& hold, clock::duration held_for, std::string_view why) {
    observer_.on_hold_lost(hold);
    metrics::count(*hold.spec, &counters::lost_leases);
    metrics_.report(hold, event_type::lost, held_for, why);
  }

  /// Acts on what the nodes said of a hold, and says whether it still stands.
  bool apply(hold& hold, const hold_status& status) {
    if (check(hold, nodes_.now()) && !status.value && !status.error) {
      lose(hold, not_on_the_server);
    } else if (hold.held() && status.value && hold.spec->record_ttl.count() > 0) {
      renew_record(hold);
    }
    return hold.held();
  }

  /// Whether the hold's options let it be renewed at that time.
  static bool renewable(const hold& hold, clock::time_point when) noexcept {
    return hold.spec->renewed_for > clock::duration::zero() &&
           when - hold.acquired < hold.spec->renewed_for;
  }

  /// Any hold, or null.
  [[nodiscard]] hold_ptr any() const { return holds_.empty() ? nullptr : holds_.first().hold; }

 private:
  // How early a renewal may go, to share a request. If it were more, the renewals of a million
  // holds would come in bursts, which take memory and hold up callers.
  static constexpr std::chrono::milliseconds most_early{20};
  // So that one turn of the loop never keeps callers waiting for long.
  static constexpr std::size_t holds_per_turn = 1000;

  // A third of the ttl after the last confirmed request. A hold that `extend` has made longer is
  // renewed just as often, since a renewal is also how a loss is noticed.
  [[nodiscard]] clock::time_point regular_renewal(const hold& hold,
                                                  clock::time_point now) const noexcept {
    const clock::duration usable = hold.spec->ttl - nodes_.options.clock_offset;
    const auto last_sent = hold.validity.end() + drift(hold.spec->ttl) - usable;
    return std::min(last_sent, now) + (usable / 3);
  }

  [[nodiscard]] clock::time_point too_long_at(const hold& hold) const noexcept {
    const auto& threshold = nodes_.options.long_hold;
    return threshold && !hold.reported_long ? hold.acquired + *threshold : never;
  }

  void plan(const hold_ptr& hold) {
    if (!renewable(*hold, hold->renew_at)) {
      hold->renew_at = never;
    }
    holds_.set(hold, std::min({hold->renew_at, hold->validity.end(), too_long_at(*hold)}));
    if (holds_.first().due < timer_.due()) {
      nodes_.loop.set(timer_, holds_.first().due, [this] { on_timer(); });
    }
  }

  // Renewals that are nearly due go along early, which is what fills the batches.
  [[nodiscard]] bool first_is_due(clock::time_point now) const {
    const auto& [due, hold] = holds_.first();
    const auto early = std::min((hold->spec->ttl - nodes_.options.clock_offset) / 30, most_early);
    return due <= (due == hold->renew_at ? now + early : now);
  }

  void on_timer() {
    const auto now = nodes_.now();
    std::vector<hold_ptr> renewals;
    std::size_t seen = 0;
    for (; seen < holds_per_turn && !holds_.empty() && first_is_due(now); ++seen) {
      const auto [due, hold] = holds_.first();
      if (process_due_hold(hold, due, now)) {
        renewals.push_back(hold);
      }
    }
    if (!renewals.empty()) {
      renew(std::move(renewals));
    }
    if (!holds_.empty()) {
      const auto next = seen == holds_per_turn ? now : std::max(now, holds_.first().due);
      nodes_.loop.set(timer_, next, [this] { on_timer(); });
    }
  }

  // Returns whether to renew the hold now.
  bool process_due_hold(const hold_ptr& hold, clock::time_point due, clock::time_point now) {
    if (hold->locks > 0 && hold->owner.has_ended()) {
      metrics_.misuse(*hold, "its thread ended without unlocking");
      owned_.remove_locks(*hold);
      hold->locks = 0;
    }
    if (!hold->referenced()) {
      hold->renew_at = never;
    }
    if (!check(*hold, now)) {
      return false;
    }
    if (too_long_at(*hold) <= now) {
      hold->reported_long = true;
      metrics::count(*hold->spec, &counters::long_holds);
      metrics_.report(*hold, event_type::held_too_long, now - hold->acquired);
    }
    const bool renews = hold->renew_at == due;
    hold->renew_at = renews ? never : hold->renew_at;
    plan(hold);
    return renews;
  }

  void renew(std::vector<hold_ptr> holds) {
    const auto listener = [this](const hold_ptr& hold, const hold_status& status) {
      on_status(hold, status);
    };
    const auto op = std::make_shared<renew_op>(nodes_, releaser_, std::nullopt, listener);
    op->on_repair_refused = [this](const hold_ptr& hold) { renew_soon(hold); };
    op->start(std::move(holds));
  }

  // Waiters take a free Redlock node again and again, each for a moment. If only the regular
  // renewals tried to get it back, it could still be missing when the next node restarts.
  void renew_soon(const hold_ptr& hold) {
    if (hold->held() && hold->renew_at != never) {
      const auto pause = jitter(hold->spec->ttl / 30, nodes_.random());
      hold->renew_at = std::min(hold->renew_at, nodes_.now() + pause);
      plan(hold);
    }
  }

  void extend_grants() {
    std::erase_if(granted_, [](const hold_ptr& each) { return !each->held(); });
    renew(std::exchange(granted_, {}));
  }

  void on_status(const hold_ptr& hold, const hold_status& status) {
    if (!apply(*hold, status)) {
      return;
    }
    const auto now = nodes_.now();
    if (status.error) {
      metrics::count(*hold->spec, &counters::renewal_failures);
      if (!hold->failing) {
        metrics_.report(*hold, event_type::renewal_failed, now - hold->acquired,
                        status.error->text);
      }
      hold->renew_at = now + retry_pause(*hold, now);
    } else {
      metrics::count(*hold->spec, &counters::renewals);
      hold->short_grant = false;
      hold->renew_at = regular_renewal(*hold, now);
    }
    hold->failing = status.error.has_value();
    plan(hold);
  }

  // If the record of `once` expired under a slow runner, the next one would count as the first.
  // These requests are not batched, so they begin only when the record would outlast the hold by
  // less than half of `remember`.
  void renew_record(const hold& hold) {
    const lock_spec& spec = *hold.spec;
    const std::chrono::milliseconds remember = spec.record_ttl - spec.ttl;
    const auto now = nodes_.now();
    // The key outlasts the hold's validity.
    const auto valid_for = time_until(hold.validity.end(), now);
    const auto left =
        std::max(spec.ttl, std::chrono::ceil<std::chrono::milliseconds>(
                               valid_for + (2 * drift(valid_for)) + nodes_.options.clock_offset));
    if (hold.acquired + spec.record_ttl < now + left + (remember / 2)) {
      quorum_request::start(nodes_, {.request = nodes_.store().renew_record(spec, left + remember),
                                     .deadline = nodes_.io_deadline()});
    }
  }

  // Unlike a backoff, the pauses shrink as the end nears.
  static clock::duration retry_pause(const hold& hold, clock::time_point now) noexcept {
    using std::chrono::milliseconds;
    if (!hold.failing) {
      return milliseconds{1};
    }
    return std::clamp<clock::duration>((hold.validity.end() - now) / 8, milliseconds{5},
                                       milliseconds{500});
  }

  node_group& nodes_;
  observer& observer_;
  metrics& metrics_;
  release_queue& releaser_;
  owned_holds& owned_;
  hold_heap holds_;
  std::vector<hold_ptr> granted_;  // In this turn of the loop.
  timer timer_;
};

}  // namespace redlatch::detail
