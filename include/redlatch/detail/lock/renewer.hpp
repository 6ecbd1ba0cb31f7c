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

namespace redlatch::detail {

/// Looks after the active holds: renews each at a third of its ttl, retries until its end, and
/// declares it lost when that comes.
class watchdog {
 public:
  watchdog(context& engine, notifier& alarms, monitor& watch, owners& claims)
      : engine_{engine}, alarms_{alarms}, monitor_{watch}, owners_{claims} {}

  /// Takes on a hold that has just been granted.
  void begin(const hold_ptr& of, clock::time_point now) {
    of->acquired = now;
    // A short hold of a handed-over lock ends before it would need its stretch.
    of->renew_at = of->provisional
                       ? now + std::min<clock::duration>(stretch_delay, (of->term.end() - now) / 4)
                       : regular_renewal(*of, now);
    plan(of);
  }

  /// Lets go of a hold that is about to be released or detached. The caller keeps it alive.
  void end(hold& of, clock::time_point now) {
    holds_.remove(of);
    alarms_.end(of, false);  // First, or the alarm could take the end for a loss.
    of.term.finish();
    monitor::ended(*of.spec, now - of.acquired);
  }

  /// Ends an active hold as lost. The caller keeps it alive.
  void lose(hold& of, std::string_view why) {
    if (of.active()) {
      const auto now = engine_.now();
      end(of, now);
      report_loss(of, now - of.acquired, why);
    }
  }

  /// The same, if its time has run out. Says whether it still stands.
  bool check(hold& of, clock::time_point now) {
    if (of.term.stands(now)) {
      return true;
    }
    const bool wanted = renewable(of, now) && of.leases + of.locks > 0;
    lose(of, wanted ? "no renewal was confirmed in time" : "its time ran out");
    return false;
  }

  void report_loss(hold& of, clock::duration held, std::string_view why) {
    alarms_.end(of, true);
    monitor::count(*of.spec, &counters::lost_leases);
    monitor_.report(*of.spec, event_type::lost, held, why);
  }

  /// Acts on what the nodes said of a hold.
  void apply(hold& of, const verdict& result) {
    if (!result.stands && !result.trouble && check(of, engine_.now())) {
      lose(of, "the server no longer has it");
    }
  }

  /// Any active hold, or null.
  [[nodiscard]] hold_ptr any() const { return holds_.empty() ? nullptr : holds_.first().of; }

 private:
  static constexpr std::chrono::milliseconds stretch_delay{20};
  // Any more would bunch a million holds into bursts, which take memory and hold up callers.
  static constexpr std::chrono::milliseconds most_early{20};
  // So that one turn of the loop never keeps callers waiting for long.
  static constexpr std::size_t holds_per_turn = 1000;

  // An extended hold keeps the pace too, since a renewal is also how a loss is noticed.
  static clock::time_point regular_renewal(const hold& of, clock::time_point now) noexcept {
    const clock::duration ttl = of.spec->ttl;
    return std::min(of.term.end() + drift(ttl) - ttl, now) + (ttl / 3);
  }

  static bool renewable(const hold& of, clock::time_point when) noexcept {
    return of.spec->renewed_for > clock::duration::zero() &&
           when - of.acquired < of.spec->renewed_for;
  }

  [[nodiscard]] clock::time_point too_long(const hold& of) const noexcept {
    const auto& threshold = engine_.options.long_hold;
    return threshold && !of.reported_long ? of.acquired + *threshold : never;
  }

  void plan(const hold_ptr& of) {
    if (!renewable(*of, of->renew_at)) {
      of->renew_at = never;
    }
    holds_.set(of, std::min({of->renew_at, of->term.end(), too_long(*of)}));
    if (holds_.first().due < timer_.due()) {
      engine_.loop.set(timer_, holds_.first().due, [this] { make_rounds(); });
    }
  }

  // Renewals that are nearly due go along early, which is what fills the batches.
  [[nodiscard]] bool first_is_due(clock::time_point now) const {
    const auto& [due, of] = holds_.first();
    const bool may_be_early = due == of->renew_at && !of->failing && !of->provisional;
    return due <= now + (may_be_early ? std::min(of->spec->ttl / 30, most_early)
                                      : std::chrono::milliseconds{});
  }

  void make_rounds() {
    const auto now = engine_.now();
    std::vector<hold_ptr> renewals;
    std::size_t seen = 0;
    for (; seen < holds_per_turn && !holds_.empty() && first_is_due(now); ++seen) {
      const auto [due, of] = holds_.first();
      if (attend(of, due, now)) {
        renewals.push_back(of);
      }
    }
    if (!renewals.empty()) {
      std::make_shared<confirmation>(
          engine_, std::nullopt,
          [this](const hold_ptr& of, const verdict& result) { renewed(of, result); })
          ->start(std::move(renewals));
    }
    if (!holds_.empty()) {
      const auto next = seen == holds_per_turn ? now : std::max(now, holds_.first().due);
      engine_.loop.set(timer_, next, [this] { make_rounds(); });
    }
  }

  // Returns whether to renew the hold now.
  bool attend(const hold_ptr& of, clock::time_point due, clock::time_point now) {
    if (of->locks > 0 && of->thread_life.expired()) {
      monitor_.misuse(*of->spec, "its thread ended without unlocking");
      for (; of->locks > 0; --of->locks) {
        owners_.remove(*of, false);
      }
    }
    if (of->leases + of->locks == 0) {
      of->renew_at = never;
    }
    if (!check(*of, now)) {
      return false;
    }
    if (too_long(*of) <= now) {
      of->reported_long = true;
      monitor::count(*of->spec, &counters::long_holds);
      monitor_.report(*of->spec, event_type::held_too_long, now - of->acquired);
    }
    const bool renew = of->renew_at == due;
    of->renew_at = renew ? never : of->renew_at;
    plan(of);
    return renew;
  }

  void renewed(const hold_ptr& of, const verdict& result) {
    apply(*of, result);
    const auto now = engine_.now();
    if (!of->active() || !check(*of, now)) {
      return;
    }
    if (result.trouble) {
      monitor::count(*of->spec, &counters::renewal_failures);
      if (!of->failing) {
        monitor_.report(*of->spec, event_type::renewal_failed, now - of->acquired,
                        result.trouble->text);
      }
      of->renew_at = now + retry_pause(*of, now);
    } else {
      monitor::count(*of->spec, &counters::renewals);
      of->provisional = false;
      of->renew_at = regular_renewal(*of, now);
    }
    of->failing = result.trouble.has_value();
    plan(of);
  }

  // More often as the end nears.
  static clock::duration retry_pause(const hold& of, clock::time_point now) noexcept {
    using std::chrono::milliseconds;
    if (!of.failing) {
      return milliseconds{1};
    }
    return std::clamp<clock::duration>((of.term.end() - now) / 8, milliseconds{5},
                                       milliseconds{500});
  }

  context& engine_;
  notifier& alarms_;
  monitor& monitor_;
  owners& owners_;
  schedule holds_;
  timer timer_;
};

}  // namespace redlatch::detail
