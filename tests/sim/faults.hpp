#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sim/servers.hpp"
#include "sim/workload.hpp"

namespace redlatch::sim {

/// Causes the faults of the plan, and notes in the `incidents` what each excuses.
class fault_source {
 public:
  fault_source(world& around, network& net, servers& all, workload& work)
      : world_{around},
        network_{net},
        servers_{all},
        work_{work},
        emptied_at_(all.all.size(), incidents::long_ago) {
    network_.on_request = [this](const link_ptr& over, const std::vector<command>& commands) {
      on_request(over);
      if (world_.plan.guarded && !world_.plan.faults.empty() &&
          world_.now() < world_.plan.faults_end &&
          std::ranges::any_of(commands, write_checker::carries_write) && world_.dice.one_in(25)) {
        delay_past_timeout(*over);
      }
    };
    if (!world_.plan.faults.empty()) {
      plan_next();
    }
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  // A fault at a random instant would mostly meet idle links, so each waits for a request.
  void plan_next() {
    world_.events.after(world_.any_time(world_.plan.fault_gap / 8, 2 * world_.plan.fault_gap),
                        [this] { requests_until_fault_ = 1 + world_.dice.below(12); });
  }

  void on_request(const link_ptr& over) {
    if (requests_until_fault_ == 0 || world_.now() > world_.plan.faults_end) {
      return;
    }
    if (--requests_until_fault_ > 0) {
      return;
    }
    plan_next();
    const fault which = world_.dice.pick(world_.plan.faults);
    if (which == fault::delay || which == fault::swallow) {
      strike_link(which, *over);
    } else {
      const duration delay =
          world_.any_time(1us, world_.dice.one_in(4) ? 1s : 4 * world_.plan.latency);
      world_.events.after(delay, [this, which, over] { strike(which, over); });
    }
  }

  /// A guarded write then arrives while its client finds out what became of it, or just after.
  void delay_past_timeout(link& over) {
    const instant until = world_.now() + world_.plan.client.io_timeout +
                          world_.any_time(world_.plan.latency, world_.plan.pace + 20ms);
    network_.stall(over, direction::to_server, until);
    note("delay the requests between " + name_of(over), until);
  }

  instant draw_end() {
    const duration longest = world_.plan.longest_fault;
    return world_.now() + world_.any_time(world_.dice.one_in(2) ? 1ms : longest / 8, longest);
  }

  void note(const std::string& text, instant until = {}) {
    ++count_;
    world_.trace.add(
        [&] { return "FAULT " + text + (until > 0s ? " until " + in_seconds(until) : ""); }, text);
  }

  static std::string name_of(const link& which) {
    return "p" + std::to_string(which.process) + " and s" + std::to_string(which.server);
  }

  void strike_link(fault which, link& over) {
    const direction way = world_.dice.one_in(2) ? direction::to_server : direction::to_client;
    const std::string what =
        (way == direction::to_server ? "requests between " : "replies between ") + name_of(over);
    if (which == fault::swallow) {
      over.swallows.at(static_cast<std::size_t>(way)) = true;
      note("lose the " + what);
    } else {
      const instant until = draw_end();
      network_.stall(over, way, until);
      note("delay the " + what, until);
    }
  }

  void strike(fault which, const link_ptr& over) {
    const std::size_t process =
        world_.dice.one_in(2) ? over->process : world_.dice.below(world_.plan.processes);
    const std::size_t server =
        world_.dice.one_in(2) ? over->server : world_.dice.below(servers_.all.size());
    const instant until = draw_end();
    switch (which) {
      case fault::cut:
        cut(over);
        break;
      case fault::partition:
        partition(process, server, until);
        break;
      case fault::lose_messages:
        note("lose all messages", until);
        world_.incidents.messages_lost = std::max(world_.incidents.messages_lost, until);
        break;
      case fault::pause:
        note("pause p" + std::to_string(process), until);
        work_.pause(process, until);
        break;
      case fault::kill:
        note("kill p" + std::to_string(process));
        work_.replace(process);
        break;
      case fault::flush_scripts:
        note("flush the scripts of s" + std::to_string(server));
        servers_.all[server].data.execute({"SCRIPT", "FLUSH"}, {});
        break;
      case fault::replica_lag:
        note("hold up replication", until);
        servers_.replica_lags_until = std::max(servers_.replica_lags_until, until);
        world_.incidents.disturb(everyone, everyone, world_.now(), until);
        break;
      case fault::failover:
        fail_over(until);
        break;
      case fault::migration:
        // Only a long one outlasts the time that the checkers give a client to clean up.
        migrate(world_.dice.one_in(2) ? until : world_.now() + world_.plan.longest_fault);
        break;
      case fault::force_unlock:
        work_.force_unlock(process, world_.dice.pick(world_.plan.names));
        break;
      default:
        restart(server, which == fault::restart, until);
    }
  }

  void cut(const link_ptr& over) {
    if (world_.dice.one_in(2)) {
      note("cut the link of " + name_of(*over));
      network_.cut(over);
    } else {
      note("cut all links of s" + std::to_string(over->server));
      servers_.cut_links(over->server);
    }
  }

  void partition(std::size_t process, std::size_t server, instant until) {
    const std::size_t shape = world_.dice.below(3);
    const std::size_t ways = 1 + world_.dice.below(3);
    note("block " + (shape == 0 ? "all processes" : "p" + std::to_string(process)) + " and " +
             (shape == 1 ? "all servers" : "s" + std::to_string(server)) +
             std::array{"", ", requests only", ", replies only", ""}.at(ways),
         until);
    for (const direction way : {direction::to_server, direction::to_client}) {
      if ((ways & just(static_cast<std::size_t>(way))) != 0) {
        network_.block(shape == 0 ? everyone : just(process), shape == 1 ? everyone : just(server),
                       way, until);
      }
    }
  }

  /// Whether one more node of Redlock may restart empty: only a minority may within one ttl.
  [[nodiscard]] bool may_forget(std::size_t server) const {
    std::size_t forgetful = 1;
    for (std::size_t other = 0; other < emptied_at_.size(); ++other) {
      forgetful += other != server && emptied_at_[other] > world_.now() - guard_time() ? 1U : 0U;
    }
    return 2 * forgetful < emptied_at_.size();
  }

  // The longest ttl, with drift and with the rounding of a server's uptime.
  [[nodiscard]] duration guard_time() const {
    return (world_.plan.client.longest_ttl * 103 / 100) + 2s;
  }

  void restart(std::size_t server, bool with_data, instant until) {
    const bool redlock = world_.plan.layout == layout::redlock;
    if (!servers_.all[server].up || (redlock && !with_data && !may_forget(server))) {
      return;
    }
    note("stop s" + std::to_string(server) + (with_data ? "" : " and lose its data"), until);
    servers_.stop(server);
    incidents& record = world_.incidents;
    record.disturb(everyone, just(server), world_.now(), until);
    if (!with_data) {
      emptied_at_[server] = until;
      record.writes_lost = std::max(record.writes_lost, until);
      record.exclusion_lost = redlock ? record.exclusion_lost : world_.now();
    }
    if (redlock && world_.plan.client.restart_guard) {
      record.restart_guard_ends = std::max(record.restart_guard_ends, until + guard_time());
    }
    world_.events.at(until, [this, server, with_data] { servers_.start(server, with_data); });
    // A rolling restart: the next node goes as soon as this one is back.
    if (redlock && until < world_.plan.faults_end && world_.dice.one_in(2)) {
      world_.events.at(until + world_.any_time(1ms, 500ms), [this, server] {
        const duration longest = world_.plan.longest_fault;
        restart((server + 1) % servers_.all.size(), true,
                world_.now() + world_.any_time(longest / 2, longest));
      });
    }
  }

  /// The replica is promoted now and announced later. The old master has died, or serves until
  /// then.
  void fail_over(instant announced) {
    if (std::exchange(failing_over_, true)) {
      return;
    }
    const std::size_t old = servers_.master;
    const bool dies = world_.dice.one_in(2);
    note("fail over from s" + std::to_string(old) + (dies ? ", which is down" : ", which goes on"),
         announced);
    if (dies) {
      servers_.stop(old);
    }
    servers_.promote_replica();
    const instant rejoins = announced + world_.any_time(1ms, 500ms);
    incidents& record = world_.incidents;
    record.disturb(everyone, everyone, world_.now(), rejoins);
    record.writes_lost = rejoins;
    if (world_.plan.client.min_replicas == 0) {
      record.exclusion_lost = rejoins;
    }
    world_.events.at(announced, [this] {
      servers_.announced_master = servers_.master;
      work_.wake_all();
    });
    world_.events.at(rejoins, [this, old] {
      servers_.start(old, false);
      servers_.rejoin();
      failing_over_ = false;
    });
  }

  /// Moves a lock's slot to the other master, key by key at random instants.
  void migrate(instant until) {
    if (servers_.slots.migrating) {
      return;
    }
    const std::string& name = world_.dice.pick(world_.plan.names);
    const int slot = detail::hash_slot(name);
    note("migrate the slot of " + name + " from s" + std::to_string(servers_.slots.owner(slot)),
         until);
    servers_.slots.migrating = slot;
    world_.incidents.earlier_migration_ends = std::exchange(world_.incidents.migration_ends, until);
    for (std::size_t moves = world_.dice.below(6); moves > 0; --moves) {
      world_.events.after(world_.any_time((until - world_.now()) / 64, until - world_.now()),
                          [this, slot] {
                            if (const auto keys = keys_left(slot); !keys.empty()) {
                              move_key(slot, world_.dice.pick(keys));
                            }
                          });
    }
    world_.events.at(until, [this, slot] {
      for (const std::string& key : keys_left(slot)) {
        move_key(slot, key);
      }
      servers_.slots.finish_migration(slot);
      for (const link_ptr& each : servers_.all.front().links) {
        if (!each->channels.empty()) {
          network_.cut(each);
        }
      }
    });
  }

  std::vector<std::string> keys_left(int slot) {
    server& source = servers_.all[servers_.slots.owner(slot)];
    std::vector<std::string> keys;
    for (const auto& [key, value] : source.data.keys.all(source.ms_at(world_.now()))) {
      if (detail::hash_slot(key) == slot) {
        keys.push_back(key);
      }
    }
    return keys;
  }

  /// As `MIGRATE`, it keeps the time that the key has left, whatever the two clocks read.
  void move_key(int slot, const std::string& key) {
    const std::size_t owner = servers_.slots.owner(slot);
    server& source = servers_.all[owner];
    server& target = servers_.all[1 - owner];
    memory::stored_value value = *source.data.keys.find(key, source.ms_at(world_.now()));
    if (value.expires_at) {
      *value.expires_at += target.ms_at(world_.now()) - source.ms_at(world_.now());
    }
    source.data.keys.erase(key);
    target.data.keys.put(key, std::move(value));
    world_.trace.add([&] { return "move " + key; }, key);
  }

  world& world_;
  network& network_;
  servers& servers_;
  workload& work_;
  std::vector<instant> emptied_at_;
  std::size_t requests_until_fault_ = 0;
  std::uint64_t count_ = 0;
  bool failing_over_ = false;
};

}  // namespace redlatch::sim
