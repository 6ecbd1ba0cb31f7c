#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "sim/hold_checker.hpp"

namespace redlatch::sim {

/// Checks the promises about what is on the servers: no orphan, no stale waiter, no key for ever.
class key_checker {
 public:
  key_checker(world& around, servers& all, history& past)
      : world_{around}, servers_{all}, past_{past} {}

  /// Also notes which names are busy, for the check of progress.
  void audit() {
    seen_before_ = std::exchange(seen_, {});
    for (std::size_t index = 0; index < servers_.all.size(); ++index) {
      if (world_.plan.layout == layout::replicated && index != servers_.master) {
        continue;
      }
      check_expiries(index);
      for (auto& [name, known] : past_.names) {
        audit_name(index, name, known);
      }
    }
  }

  /// For when all work has ended and every ttl has passed. Other keys than those of locks and
  /// queues stay for up to an hour.
  void check_nothing_left(bool after_an_hour) const {
    for (server& each : servers_.all) {
      for (const auto& [key, value] : each.data.keys.all(each.ms_at(world_.now()))) {
        if (after_an_hour || past_.names.contains(key) ||
            key.find("#redlatch:queue:") != std::string::npos) {
          throw violation{"leftover", {key}, "the key " + key + " has outlived every ttl"};
        }
      }
    }
  }

 private:
  /// A token with no owner: its server, its lock, and whether it is in the queue.
  using sighting = std::tuple<std::size_t, std::string, std::string, bool>;

  /// Promise 7.
  void check_expiries(std::size_t index) const {
    server& where = servers_.all[index];
    for (const auto& [key, value] : where.data.keys.all(where.ms_at(world_.now()))) {
      if (!value.expires_at) {
        throw violation{"expiry",
                        {key.substr(0, key.find('#'))},
                        "the key " + key + " on s" + std::to_string(index) + " has no expiry"};
      }
    }
  }

  [[nodiscard]] bool has_hold(std::string_view token) const {
    return std::ranges::any_of(past_.holds, [&](const record_ptr& each) {
      return each->token == token && each->may_stay_until >= world_.now();
    });
  }

  /// An open acquire that may have drawn the token, or null.
  [[nodiscard]] const call_record* call_for(std::string_view token, const std::string& name) const {
    const history::token_origin& origin = past_.origin_of(token);
    const auto found = std::ranges::find_if(past_.open_calls, [&](const call_record& each) {
      return each.by == origin.by && each.began <= origin.drawn && each.lock->has(name) &&
             (each.is_acquire() || each.verb == "downgrade" || each.verb == "claim");
    });
    return found != past_.open_calls.end() ? &*found : nullptr;
  }

  /// Its process has died, or detached it during a fault, or a failover may have undone its
  /// release.
  [[nodiscard]] bool is_beyond_reach(std::string_view token) const {
    const history::token_origin& origin = past_.origin_of(token);
    const duration recovery = recovery_time(world_.plan);
    const bool detached_in_trouble =
        origin.detached >= origin.drawn &&
        world_.incidents.undisturbed(origin.detached_by, origin.drawn - recovery,
                                     origin.detached + recovery) != everyone;
    return origin.by->dead || detached_in_trouble ||
           (world_.plan.layout == layout::replicated &&
            origin.drawn <= world_.incidents.writes_lost);
  }

  void audit_name(std::size_t index, const std::string& name, name_record& known) {
    server& where = servers_.all[index];
    for (const stored_holder& each : holders_on(where, name, world_.now())) {
      const bool held = has_hold(each.token);
      const call_record* const call = held ? nullptr : call_for(each.token, name);
      // A grant that its waiter has not noticed leaves the lock idle. A multi_mutex may keep names.
      if (call == nullptr || known.in_multi_mutex || is_beyond_reach(each.token)) {
        known.last_busy = world_.now();
      }
      if (!held && call == nullptr) {
        check_unowned({index, name, std::string{each.token}, false});
      }
    }
    for (const std::string_view token : waiters_on(where, name, world_.now())) {
      if (call_for(token, name) == nullptr && !has_hold(token)) {
        check_unowned({index, name, std::string{token}, true});
      }
    }
  }

  /// Promise 5. A process that is alive removes such a token as soon as it can reach the server.
  void check_unowned(const sighting& what) {
    const auto& [index, name, token, queued] = what;
    if (is_beyond_reach(token)) {
      return;
    }
    const auto before = seen_before_.find(what);
    const instant first_seen = seen_[what] =
        before != seen_before_.end() ? before->second : world_.now();
    const members path = world_.plan.layout == layout::redlock ? just(index) : everyone;
    const history::token_origin& origin = past_.origin_of(token);
    const instant calm = world_.incidents.calm_since(origin.by->number, path);
    // Only a repeat finds what a late request leaves, if the slot was away at the release or the
    // link lost that release.
    const auto& lost = world_.incidents.following_release_lost;
    const bool needs_repeat =
        origin.drawn <= std::min(calm, world_.incidents.earlier_migration_ends) ||
        (lost.contains(origin.by->number) && origin.drawn <= lost.at(origin.by->number));
    const instant since = std::max(first_seen, calm) + (needs_repeat ? 10s : 0s);
    if (world_.now() - since > recovery_time(world_.plan) + 500ms) {
      throw violation{queued ? "stale_waiter" : "orphan",
                      {name},
                      "nobody owns " + token + ", which has been " +
                          (queued ? "in the queue of " : "a holder of ") + name + " on s" +
                          std::to_string(index) + " since " + in_seconds(first_seen)};
    }
  }

  world& world_;
  servers& servers_;
  history& past_;
  std::map<sighting, instant> seen_;
  std::map<sighting, instant> seen_before_;
};

}  // namespace redlatch::sim
