#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "sim/history.hpp"
#include "sim/pipeline.hpp"
#include "sim/stored_lock.hpp"

namespace redlatch::sim {

/// How long the engine may take to get a request through, once nothing is in its way any more: the
/// pause before it connects again, its own pause between tries, and some round trips.
inline duration recovery_time(const plan& mix) {
  return dialer::longest_pause + 300ms + (10 * mix.round_trip());
}

/// Checks the promises about holds: exclusion, fences, being told first, and no loss without cause.
class hold_checker {
 public:
  hold_checker(world& around, servers& all, history& past)
      : world_{around}, servers_{all}, past_{past} {}

  void on_begin(const record_ptr& hold) {
    std::erase_if(past_.holds, [&](const record_ptr& each) {
      return each->token == hold->token ||
             (each->may_stay_until < world_.now() && each->valid_until < world_.now());
    });
    for (const std::string& name : hold->lock().names) {
      check_exclusion(*hold, name);
      past_.names.at(name).last_busy = world_.now();
      note_expiries(name);
    }
    past_.holds.push_back(hold);
    hold->confirmed = world_.now();
    check_servers_cover(*hold);
    order_[hold->token] = ++past_.holds_begun;
  }

  /// Takes the end of a hold that its holder still has, as the engine now gives it.
  void on_validity(hold_record& hold, instant until) {
    if (until > hold.valid_until && until > world_.now()) {
      if (hold.valid_until < world_.now()) {
        fail("revival", hold, " had ended, and is valid again");
      }
      hold.valid_until = until;
      hold.confirmed = world_.now();
      check_servers_cover(hold);
    }
    const instant last_end = hold.valid_until;
    hold.valid_until = std::min(hold.valid_until, std::max(until, world_.now()));
    if (hold.valid_until <= world_.now() && !std::exchange(hold.loss_judged, true)) {
      check_cause_of_loss(hold, last_end);
    }
  }

  /// The reason behind promise 1, which fails far more often than two holders happen to meet: a
  /// hold never claims more time than enough servers give it.
  void check_servers_cover(const hold_record& hold) const {
    if (hold.valid_until <= world_.now() || may_have_been_removed(hold)) {
      return;
    }
    const plan& mix = world_.plan;
    const std::size_t needed = mix.client.min_replicas > 0 ? 2 : (mix.nodes() / 2) + 1;
    for (const std::string& name : hold.lock().names) {
      std::size_t covering = 0;
      for (std::size_t server = 0; server < servers_.all.size(); ++server) {
        covering += kept_until(server, hold, name) >= hold.valid_until ? 1U : 0U;
      }
      if (covering < needed) {
        fail("validity", hold,
             " is valid until " + in_seconds(hold.valid_until) + ", but only " +
                 std::to_string(covering) + " of the " + std::to_string(needed) +
                 " servers that it needs keep " + name + " that long");
      }
    }
  }

  void audit(hold_record& hold) const {
    check_told(hold);
    check_servers_cover(hold);
    if (world_.plan.nodes() == 1 || hold.valid_until <= world_.now()) {
      return;
    }
    for (const std::string& name : hold.lock().names) {
      for (std::size_t server = 0; server < servers_.all.size(); ++server) {
        if (kept_until(server, hold, name) < world_.now() &&
            !holders_on(servers_.all[server], name, world_.now()).empty()) {
          hold.rival_seen = world_.now();
        }
      }
    }
  }

  /// Promise 3.
  void check_told(const hold_record& hold) const {
    const bool overdue =
        world_.now() > std::max(hold.valid_until, hold.call.by->paused_until) + 10us;
    if (overdue && hold.listening && !hold.told && !hold.given_up && !hold.call.by->dead) {
      fail("untold", hold,
           " ended at " + in_seconds(hold.valid_until) + ", but its stop token has not fired");
    }
  }

  /// Promise 2. Holds count in the order in which they began, whenever they ask for their fences.
  void on_fence(hold_record& hold, std::uint64_t fence) {
    if (hold.fence != 0 && hold.fence != fence) {
      fail("fence", hold, " changed its fence");
    }
    if (std::exchange(hold.fence, fence) != 0) {
      return;
    }
    for (const std::string& name : hold.lock().names) {
      fence_map& known = fences_[name];
      const auto added =
          known.insert({order_.at(hold.token), {fence, hold.call.began, world_.now()}}).first;
      if (added != known.begin()) {
        check_fence_order(hold, name, std::prev(added)->second, added->second);
      }
      if (std::next(added) != known.end()) {
        check_fence_order(hold, name, added->second, std::next(added)->second);
      }
    }
  }

 private:
  struct fence_record {
    std::uint64_t fence;
    instant call_began;
    instant received;
  };
  using fence_map = std::map<std::uint64_t, fence_record>;

  [[noreturn]] static void fail(const char* rule, const hold_record& hold,
                                const std::string& text) {
    throw violation{rule, hold.lock().names, hold.name() + text};
  }

  /// Holds that were asked for before this may overlap others.
  [[nodiscard]] instant exclusion_lost(const std::string& name) const {
    return std::max(world_.incidents.exclusion_lost, past_.names.at(name).forced);
  }

  [[nodiscard]] bool may_have_been_removed(const hold_record& hold) const {
    return hold.call.began <= std::max(world_.incidents.writes_lost, past_.forced(hold.lock()));
  }

  /// A hold may have ended by itself, while its holder has yet to release it.
  void note_expiries(const std::string& name) {
    instant& last = past_.names.at(name).last_expiry;
    for (const record_ptr& each : past_.holds) {
      if (!each->given_up && each->valid_until <= world_.now() && each->lock().has(name)) {
        last = std::max(last, each->valid_until);
      }
    }
  }

  /// Promise 1.
  void check_exclusion(const hold_record& hold, const std::string& name) const {
    const lock_plan& lock = hold.lock();
    if (hold.call.began <= exclusion_lost(name) || hold.valid_until <= world_.now()) {
      return;
    }
    std::int64_t holders = 1;
    for (const record_ptr& other : past_.holds) {
      if (other->valid_until <= world_.now() || !other->lock().has(name) ||
          other->call.began <= exclusion_lost(name)) {
        continue;
      }
      ++holders;
      const bool shares = lock.kind == other->lock().kind &&
                          lock.permits == other->lock().permits && !lock.exclusive();
      if (!shares || (lock.permits > 0 && holders > lock.permits)) {
        fail("exclusion", hold,
             " is holder " + std::to_string(holders) + " of " + name + ", beside " + other->name() +
                 (other->given_up ? ", which is kept until " : ", which is valid until ") +
                 in_seconds(other->valid_until));
      }
    }
  }

  /// Until when a server keeps a hold's token.
  [[nodiscard]] instant kept_until(std::size_t server, const hold_record& hold,
                                   const std::string& name) const {
    for (const stored_holder& each : holders_on(servers_.all[server], name, world_.now())) {
      const bool numbered = hold.lock().permits > 0 && world_.plan.nodes() > 1;
      if (each.token == hold.token &&
          (!numbered ||
           has_own_permit_number(servers_.all[server], name, hold.token, world_.now()))) {
        return each.until;
      }
    }
    return incidents::long_ago;
  }

  void check_fence_order(const hold_record& hold, const std::string& name,
                         const fence_record& earlier, const fence_record& later) const {
    const plan& mix = world_.plan;
    const bool may_overlap =
        later.call_began <= exclusion_lost(name) ||
        (earlier.call_began <= exclusion_lost(name) && earlier.received >= later.call_began);
    // After the loss of a counter, the next server's clock must be past the last fence.
    const bool clocks_differ =
        mix.undeclared_offsets || (mix.client.clock_offset > 0s && mix.client.min_replicas == 0);
    const bool counter_lost = clocks_differ && earlier.call_began <= world_.incidents.writes_lost +
                                                                         mix.client.clock_offset;
    if (earlier.fence >= later.fence && !may_overlap && !counter_lost) {
      fail("fence", hold,
           " breaks the order of the fences of " + name + ": " + std::to_string(earlier.fence) +
               " came before " + std::to_string(later.fence));
    }
  }

  [[nodiscard]] std::size_t count_undisturbed(const hold_record& hold, instant from,
                                              instant to) const {
    const members fine = world_.incidents.undisturbed(hold.call.by->number, from, to) &
                         (just(servers_.all.size()) - 1);
    return static_cast<std::size_t>(std::popcount(fine));
  }

  [[nodiscard]] bool majority_undisturbed(const hold_record& hold, instant from, instant to) const {
    const std::size_t count = count_undisturbed(hold, from, to);
    return world_.plan.layout == layout::redlock ? 2 * count > servers_.all.size()
                                                 : count == servers_.all.size();
  }

  /// Promise 4: a hold that is renewed survives if there was any time in which to renew it.
  void check_cause_of_loss(const hold_record& hold, instant end) const {
    const lock_options& options = hold.lock().options;
    const bool renewed =
        options.auto_renew &&
        (!options.max_hold || world_.now() - hold.call.began < *options.max_hold * 99 / 100);
    if (may_have_been_removed(hold)) {
      return;
    }
    const duration recovery = recovery_time(world_.plan);
    if (end > world_.now() + 10ms &&
        majority_undisturbed(hold, hold.confirmed - recovery, world_.now())) {
      fail("loss", hold, " was lost before its end, " + in_seconds(end) + ", with no cause");
    }
    if (!renewed || hold.rival_seen >= hold.confirmed) {
      return;
    }
    const instant last = std::min(end, world_.now());
    // A majority with restarted nodes must wait for the others, and that can use up the ttl.
    const bool won_late = world_.plan.layout == layout::redlock &&
                          end - hold.confirmed < options.ttl / 4 &&
                          count_undisturbed(hold, hold.call.began, last) < servers_.all.size();
    bool had_time = !won_late && majority_undisturbed(hold, hold.confirmed - recovery, last);
    const instant first_try =
        std::max(hold.confirmed, end - (options.ttl / 2) + world_.plan.client.clock_offset);
    for (const instant from : world_.incidents.recoveries(hold.call.by->number, first_try)) {
      had_time =
          had_time || (from + recovery < last && majority_undisturbed(hold, from, from + recovery));
    }
    if (had_time) {
      fail("loss", hold,
           " was lost, though there was time to renew it after " + in_seconds(hold.confirmed));
    }
  }

  world& world_;
  servers& servers_;
  history& past_;
  /// The number of each hold, by its token.
  std::map<std::string, std::uint64_t> order_;
  std::map<std::string, fence_map> fences_;
};

}  // namespace redlatch::sim
