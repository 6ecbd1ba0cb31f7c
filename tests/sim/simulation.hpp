#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "sim/faults.hpp"
#include "sim/key_checker.hpp"
#include "sim/queue_checker.hpp"

namespace redlatch::sim {

struct run_result {
  std::optional<violation> broken;
  std::uint64_t holds = 0;
  std::uint64_t faults = 0;
  std::uint64_t commands = 0;
  std::uint64_t hash = 0;
  instant ended{};
  /// Only from a run that records.
  std::vector<trace::line> lines;
};

/// One run: work under faults, then work with none, then time for everything to expire.
class simulation {
 public:
  simulation(std::uint64_t seed, plan mix, bool recording)
      : world_{seed, std::move(mix), recording} {}

  run_result run() {
    std::optional<violation> broken;
    try {
      run_checked();
    } catch (violation& found) {
      broken = std::move(found);
    }
    return {std::move(broken),        past_.holds_begun,
            faults_.count(),          static_cast<std::uint64_t>(world_.commands_run),
            world_.trace.hash(),      world_.now(),
            world_.trace.take_lines()};
  }

 private:
  static constexpr duration audit_interval = 100ms;

  void run_checked() {
    while (!work_.finished()) {
      run_and_audit(audit_interval);
    }
    for (int round = 0; round < 30; ++round) {
      run_and_audit(audit_interval);
    }
    run_and_audit((2 * world_.plan.client.longest_ttl) + 90s);
    work_.check_nothing_left();
    keys_.check_nothing_left(false);
    run_and_audit(62min);
    keys_.check_nothing_left(true);
  }

  void run_and_audit(duration time) {
    world_.events.run_until(world_.now() + time);
    keys_.audit();
    calls_.audit();
    queues_.audit();
    for (const record_ptr& each : past_.holds) {
      holds_.audit(*each);
    }
  }

  world world_;
  network network_{world_};
  servers servers_{world_, network_};
  history past_{world_.plan};
  hold_checker holds_{world_, servers_, past_};
  call_checker calls_{world_, past_};
  key_checker keys_{world_, servers_, past_};
  queue_checker queues_{world_, servers_, past_};
  write_checker writes_{world_, servers_};
  workload work_{{world_, past_, holds_, calls_, writes_}, network_, servers_};
  fault_source faults_{world_, network_, servers_, work_};
};

}  // namespace redlatch::sim
