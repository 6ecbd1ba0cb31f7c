#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "faults/history.hpp"
#include "support/deployment.hpp"

// What the runner and its workers agree on: the deployments, the names and who takes them.

namespace redlatch::faults {

using test::topology;

struct setup {
  std::string_view name;
  topology shape = topology::single;
  int masters = 1;
  int replicas = 0;
  /// Clients wait for every replica, which is the number that survives any failover.
  bool min_replicas = false;
  bool tls = false;

  [[nodiscard]] bool elects() const {
    return shape == topology::sentinel || shape == topology::cluster;
  }

  /// Some holds must be able to outlast an election.
  [[nodiscard]] std::chrono::milliseconds longest_ttl() const { return elects() ? 5000ms : 900ms; }
};

inline constexpr std::array<setup, 8> setups{{
    {.name = "single"},
    {.name = "tls", .tls = true},
    {.name = "replicas", .replicas = 2, .min_replicas = true},
    {.name = "sentinel", .shape = topology::sentinel, .replicas = 1},
    {.name = "sentinel_wait", .shape = topology::sentinel, .replicas = 1, .min_replicas = true},
    {.name = "cluster", .shape = topology::cluster, .masters = 3, .replicas = 1},
    {.name = "cluster_wait",
     .shape = topology::cluster,
     .masters = 3,
     .replicas = 1,
     .min_replicas = true},
    {.name = "redlock", .shape = topology::redlock, .masters = 5},
}};

inline const setup& setup_named(std::string_view name) {
  std::string known;
  for (const setup& each : setups) {
    if (each.name == name) {
      return each;
    }
    known.append(" ").append(each.name);
  }
  throw std::invalid_argument{"no deployment is named '" + std::string{name} + "'; use" + known};
}

/// Each pace has names of its own. Quick holds make the numbers and the races, slow ones need
/// renewals, and lasting ones are still there when a failover ends.
enum class pace : std::size_t { quick, slow, lasting };

inline constexpr std::array thread_paces{pace::quick, pace::quick,   pace::slow,
                                         pace::slow,  pace::lasting, pace::lasting};

/// The names of one pace.
enum class role : std::size_t { first, second, stripe_0, stripe_1, redisson, shared, semaphore };

inline constexpr std::size_t role_count = 7;

constexpr std::size_t name_index(pace speed, role use) {
  return (static_cast<std::size_t>(speed) * role_count) + static_cast<std::size_t>(use);
}

/// The slow names share a Cluster slot, and the others are spread.
inline constexpr std::array<std::string_view, 3> pace_prefixes{"quick:", "{slow}:", "lasting:"};

inline std::string striped_name(pace speed) {
  return std::string{pace_prefixes.at(static_cast<std::size_t>(speed))} + "striped";
}

/// In the order of `name_index`.
inline std::vector<lock_name> names_for(const setup& on) {
  const std::array ttls{250ms, 400ms, on.longest_ttl()};
  std::vector<lock_name> names;
  for (std::size_t speed = 0; speed < ttls.size(); ++speed) {
    for (const char* use : {"first", "second", "striped#stripe:0", "striped#stripe:1", "redisson",
                            "shared", "semaphore"}) {
      names.push_back({std::string{pace_prefixes.at(speed)} + use, ttls.at(speed)});
    }
    names.back().permits = 2;
  }
  return names;
}

inline std::vector<hold_kind> kinds_for(const setup& on) {
  std::vector<hold_kind> kinds;
  for (std::size_t index = 0; index < kind_names.size(); ++index) {
    const auto kind = static_cast<hold_kind>(index);
    if (kind != hold_kind::fair || on.shape != topology::redlock) {
      kinds.push_back(kind);
    }
  }
  return kinds;
}

}  // namespace redlatch::faults
