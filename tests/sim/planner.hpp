#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "sim/plan.hpp"

namespace redlatch::sim {

/// Draws a `plan`.
class planner {
 public:
  /// With `busy`, every other seed is one with many short holds.
  planner(std::uint64_t seed, bool busy) : dice_{seed, 2}, crowded_{dice_.one_in(busy ? 2 : 25)} {
    result.only_short_holds = busy && crowded_;
    draw_servers();
    draw_client();
    draw_clocks();
    draw_locks();
    draw_faults();
  }

  plan result;

 private:
  void draw_servers() {
    result.layout = one_of(dice_, {layout::single, layout::single, layout::replicated,
                                   layout::cluster, layout::redlock});
    if (crowded_ && result.layout == layout::redlock) {
      result.layout = layout::cluster;
    }
    result.long_holds = !crowded_ && dice_.one_in(3);
    if (result.long_holds && dice_.one_in(2)) {
      result.layout = layout::redlock;
    }
    std::size_t count = result.layout == layout::single ? 1 : 2;
    if (result.layout == layout::redlock) {
      count = one_of<std::size_t>(dice_, {3, 3, 3, 4, 5});
    }
    result.server_clocks.resize(count);
    result.latency =
        one_of<duration>(dice_, {20us, 200us, result.layout == layout::replicated ? 500us : 2ms});
  }

  void draw_client() {
    client_options& options = result.client;
    options.io_timeout = one_of(dice_, {300ms, 1000ms, 2000ms});
    options.connect_timeout = options.io_timeout;
    options.outage_timeout = one_of(dice_, {3'000ms, 30'000ms});
    options.min_replicas = result.layout == layout::replicated && !dice_.one_in(4) ? 1 : 0;
    options.scripting = crowded_ || !dice_.one_in(10);
    options.hand_over = !dice_.one_in(8);
    options.wait_for_server = dice_.one_in(4);
    options.restart_guard = !dice_.one_in(5);
    result.processes = 2 + dice_.below(4);
    result.workers_each =
        result.long_holds || result.only_short_holds ? 1 : one_of<std::size_t>(dice_, {1, 2, 3, 5});
    result.pace = result.long_holds ? one_of<duration>(dice_, {100ms, 2s})
                                    : one_of<duration>(dice_, {1ms, 1ms, 10ms, 10ms, 100ms});
    result.guarded = !crowded_ && result.nodes() == 1 && dice_.one_in(3);
    if (crowded_) {
      result.pace = 1ms;
      result.commands_each_second *= result.only_short_holds ? 30 : 10;
    }
  }

  void draw_clocks() {
    constexpr duration since_1970 = 1'800'000'000s;
    const bool several = result.server_clocks.size() > 1;
    const bool independent = result.layout == layout::redlock;
    const milliseconds widest = several ? one_of(dice_, {0ms, 0ms, 200ms, 1500ms}) : 0ms;
    const std::int64_t shared_ppm = draw_ppm(dice_);
    for (drifting_clock& each : result.server_clocks) {
      each = {since_1970 + one_of(dice_, {0ms, widest}),
              independent ? draw_ppm(dice_) : shared_ppm};
    }
    result.undeclared_offsets = independent;
    if (!independent) {
      result.client.clock_offset = widest;
      result.client.fence_retention = one_of<milliseconds>(dice_, {1s, 1h});
    }
  }

  lock_options draw_options() {
    lock_options options;
    const milliseconds shortest =
        result.latency <= 20us && result.client.min_replicas == 0 ? min_ttl : 500ms;
    options.ttl =
        (result.long_holds ? one_of(dice_, {shortest, 2'000ms, 4'000ms})
                           : one_of(dice_, {shortest, 1'000ms, 3'000ms, 10'000ms, 30'000ms})) +
        (3 * result.client.clock_offset);
    options.auto_renew = !dice_.one_in(8);
    if (dice_.one_in(10)) {
      options.max_hold = options.ttl;
    }
    options.min_hold = dice_.one_in(min_hold_rarity_) && !result.only_short_holds
                           ? one_of(dice_, {5ms, 20ms, 400ms})
                           : 0ms;
    options.fenced = result.client.scripting && dice_.one_in(3);
    options.wait_for_release = !dice_.one_in(4);
    options.retry = dice_.one_in(4) ? retry_policy{10ms, 400ms} : retry_policy{};
    result.client.longest_ttl = std::max(result.client.longest_ttl, options.ttl);
    return options;
  }

  void add_lock(kind which, const std::string& name, std::int64_t permits = 0) {
    lock_plan made{which, {name}, permits, draw_options()};
    if (which == kind::multi_mutex) {
      for (const std::string& other : result.names) {
        if (other != name && (made.names.size() == 1 || dice_.one_in(2))) {
          made.names.push_back(other);
        }
      }
    }
    made.options.fenced = made.options.fenced && made.exclusive();
    result.locks.push_back(std::move(made));
  }

  /// Adds locks that are meant to share a name.
  void add_family(const std::string& name, std::size_t family) {
    const kind fair = result.layout == layout::redlock ? kind::mutex : kind::fair_mutex;
    for (std::size_t count = 1 + dice_.below(2); count > 0; --count) {
      switch (family) {
        case 0:
          add_lock(one_of(dice_, {kind::mutex, kind::recursive_mutex}), name);
          break;
        case 1:
          add_lock(fair, name);
          break;
        case 2:
          add_lock(one_of(dice_, {kind::mutex, fair, kind::multi_mutex, kind::multi_mutex}), name);
          break;
        case 3:
          add_lock(kind::reader, name);
          add_lock(kind::writer, name);
          break;
        case 4:
          add_lock(kind::semaphore, name, permits_);
          break;
        case 5:
          // The size can change when the key expires, which `min_hold` makes it do often.
          for (const std::int64_t permits : {2, 3}) {
            add_lock(kind::semaphore, name, permits);
            result.locks.back().options.min_hold = 5ms;
          }
          break;
        default:
          add_lock(kind::redisson_mutex, name);
      }
    }
  }

  void draw_locks() {
    // In a Cluster the first two share a slot.
    result.names = {"{x}one", "{x}two", "three", "four"};
    result.names.resize(result.only_short_holds ? 4 : one_of<std::size_t>(dice_, {1, 2, 3, 4}));
    const bool only_string_keys = dice_.one_in(4);
    min_hold_rarity_ = crowded_ ? 100 : one_of<std::size_t>(dice_, {2, 10, 100});
    for (const std::string& name : result.names) {
      permits_ = one_of<std::int64_t>(dice_, {1, 2, 3});
      if (result.guarded && !only_string_keys && dice_.one_in(2)) {
        add_lock(kind::mutex, name);
        result.locks.back().job = one_of(dice_, {job::once, job::periodic});
        result.locks.back().options.min_hold = 0ms;
      } else if (!result.client.scripting) {
        add_family(name, 0);
      } else if (only_string_keys) {
        add_family(name, dice_.below(3));
      } else {
        add_family(name, one_of<std::size_t>(
                             dice_, {0, 1, 3, 3, 4, result.only_short_holds ? 0U : 5U, 6}));
        if (dice_.one_in(8)) {
          add_family(name, dice_.below(7));
        }
      }
    }
  }

  [[nodiscard]] bool can_happen(fault which) const {
    switch (which) {
      case fault::replica_lag:
      case fault::failover:
        return result.layout == layout::replicated;
      case fault::migration:
        return result.layout == layout::cluster && result.client.scripting;
      case fault::restart:
        return result.layout != layout::replicated;
      case fault::restart_empty:
        return result.layout == layout::single ||
               (result.layout == layout::redlock && result.client.restart_guard);
      case fault::force_unlock:
        return result.client.scripting;
      default:
        return true;
    }
  }

  // A run with few kinds of fault goes deeper into each, and excuses the engine less.
  void draw_faults() {
    const auto rarity = one_of<std::size_t>(dice_, {2, 4, 8});
    for (std::size_t index = 0; index < fault_names.size(); ++index) {
      const auto which = static_cast<fault>(index);
      const bool restarts = which == fault::restart || which == fault::restart_empty;
      const bool typical = which == fault::replica_lag || which == fault::failover ||
                           which == fault::migration || (restarts && result.nodes() > 1);
      if (can_happen(which) && (typical ? !dice_.one_in(4) : dice_.one_in(rarity))) {
        result.faults.push_back(which);
      }
    }
    result.fault_gap = one_of<duration>(dice_, {100ms, 1s, 4s});
    result.longest_fault = one_of<duration>(dice_, {100ms, 2s, 10s});
    result.faults_end = result.long_holds ? 60s : one_of<duration>(dice_, {3s, 12s});
    result.work_ends = result.faults_end + result.longest_fault + 3s;
  }

  faults::dice dice_;
  /// Many short holds, on a deployment where each takes few commands.
  bool crowded_;
  std::int64_t permits_ = 0;
  std::size_t min_hold_rarity_ = 1;
};

}  // namespace redlatch::sim
