#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "sim/time.hpp"

namespace redlatch::sim {

/// Some processes, or some servers: one bit each.
using members = std::uint32_t;
inline constexpr members everyone = ~members{0};
inline constexpr std::size_t most_servers = 5;

constexpr members just(std::size_t index) { return members{1} << index; }
constexpr bool includes(members set, std::size_t index) { return (set & just(index)) != 0; }

/// What the faults have done, as far as it excuses the engine from a promise. Faults write it and
/// the checker reads it. The end of an incident is known at its start, so it may be in the future.
class incidents {
 public:
  /// Before the start of any run.
  static constexpr instant long_ago = -far_future;

  /// Until then a server may have forgotten holds in a way that the guarantees do not cover.
  instant exclusion_lost = long_ago;
  /// Until then writes may have been undone, if only on a minority of nodes.
  instant writes_lost = long_ago;
  /// Until then scripts could not reach the queues of some locks.
  instant migration_ends = long_ago;
  /// The end of the migration before that. A slot can have gone away and come back since.
  instant earlier_migration_ends = long_ago;
  /// For each process, when a timed-out link last lost the release that was to follow its late
  /// request.
  std::map<std::size_t, instant> following_release_lost;
  /// Until then waiters may not have heard of a grant.
  instant messages_lost = long_ago;
  /// Until then a node of Redlock counts as recently restarted.
  instant restart_guard_ends = long_ago;

  /// These processes cannot use these servers normally in this time.
  void disturb(members processes, members servers, instant from, instant to) {
    all_.push_back({processes, servers, from, to});
    last_end_ = std::max(last_end_, to);
  }

  /// The end of the last disturbance of any process.
  [[nodiscard]] instant calm_since() const { return last_end_; }

  /// The end of the last disturbance between a process and any of these servers.
  [[nodiscard]] instant calm_since(std::size_t process, members servers = everyone) const {
    instant since = long_ago;
    for (const disturbance& each : all_) {
      if (includes(each.processes, process) && (each.servers & servers) != 0) {
        since = std::max(since, each.to);
      }
    }
    return since;
  }

  /// The servers that a process could use normally all the way from `from` to `to`.
  [[nodiscard]] members undisturbed(std::size_t process, instant from, instant to) const {
    members servers = everyone;
    for (const disturbance& each : all_) {
      if (includes(each.processes, process) && each.from <= to && each.to >= from) {
        servers &= ~each.servers;
      }
    }
    return servers;
  }

  /// The instants from `from` on at which a process's disturbances ended, and `from` itself.
  [[nodiscard]] std::vector<instant> recoveries(std::size_t process, instant from) const {
    std::vector<instant> times{from};
    for (const disturbance& each : all_) {
      if (includes(each.processes, process) && each.to >= from) {
        times.push_back(each.to + 1ns);
      }
    }
    return times;
  }

 private:
  struct disturbance {
    members processes;
    members servers;
    instant from;
    instant to;
  };

  std::vector<disturbance> all_;
  instant last_end_ = long_ago;
};

}  // namespace redlatch::sim
