#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <string>
#include <vector>

#include "sim/worker.hpp"

namespace redlatch::sim {

/// The processes of a run, and their workers.
class workload {
 public:
  workload(work_context shared, network& net, servers& all)
      : shared_{std::move(shared)},
        world_{shared_.world},
        network_{net},
        servers_{all},
        running_(world_.plan.processes) {
    for (std::size_t number = 0; number < running_.size(); ++number) {
      start(number);
    }
  }

  [[nodiscard]] bool finished() const { return std::ranges::all_of(workers_, &worker::finished); }

  void pause(std::size_t number, instant until) { running_[number]->pause(until); }

  /// Kills a process, and starts another in its place. What it has sent may still arrive.
  void replace(std::size_t number) {
    running_[number]->record.dead = true;
    world_.incidents.disturb(just(number), 0, world_.now(), world_.now() + dead_waiters_time);
    for (auto& [name, known] : shared_.past.names) {
      known.last_expiry =
          std::max(known.last_expiry, world_.now() + (2 * world_.plan.client.longest_ttl));
    }
    start(number);
  }

  void wake_all() {
    for (process* each : running_) {
      each->wake();
    }
  }

  /// The request may run at any time until its reply, or after it if there was none.
  void force_unlock(std::size_t number, const std::string& name) {
    process& home = *running_[number];
    home.act([this, &home, name] {
      world_.trace.add([&] { return "FAULT " + home.record.name() + " forces " + name; }, name);
      instant& forced = shared_.past.names.at(name).forced;
      forced = std::max(
          forced, world_.now() + world_.plan.client.io_timeout + (2 * world_.plan.longest_fault));
      home.client.force_unlock(name, [](const engine::outcome& /*got*/) {});
    });
  }

  void check_nothing_left() const {
    for (const process* each : running_) {
      each->check_nothing_left();
    }
  }

 private:
  /// Waiters that died cost the living no more than this.
  static constexpr duration dead_waiters_time = 4s;

  void start(std::size_t number) {
    process& made = processes_.emplace_back(link_context{world_, network_, servers_, number, {}},
                                            shared_.past, shared_.holds);
    running_[number] = &made;
    for (std::size_t count = 0; count < world_.plan.workers_each; ++count) {
      workers_.emplace_back(shared_, made);
    }
  }

  work_context shared_;
  world& world_;
  network& network_;
  servers& servers_;
  /// The dead ones too, since their holds stay valid for a while.
  std::deque<process> processes_;
  std::deque<worker> workers_;
  std::vector<process*> running_;
};

}  // namespace redlatch::sim
