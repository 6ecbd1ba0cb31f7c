#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <sstream>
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
  /// False leaves out the fences, and the kinds that need scripts.
  bool scripting = true;

  [[nodiscard]] bool elects() const {
    return shape == topology::sentinel || shape == topology::cluster;
  }

  [[nodiscard]] bool runs_jobs() const { return shape != topology::redlock; }

  /// Some holds must be able to outlast an election.
  [[nodiscard]] std::chrono::milliseconds longest_ttl() const { return elects() ? 5000ms : 900ms; }
};

inline constexpr std::array<setup, 10> setups{{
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
    {.name = "no_scripts", .scripting = false},
    {.name = "cluster_no_scripts",
     .shape = topology::cluster,
     .masters = 3,
     .replicas = 1,
     .min_replicas = true,
     .scripting = false},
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

/// The names come in groups, each with one name for every role. Quick groups make the numbers and
/// the races. Holds of the slow group need renewals, and those of the lasting group are still there
/// when a failover ends.
inline constexpr std::size_t quick_groups = 7;
inline constexpr std::size_t slow_group = quick_groups;
inline constexpr std::size_t lasting_group = slow_group + 1;

/// The group that each thread of a worker keeps to. 0 stands for all of the quick ones.
inline constexpr std::array<std::size_t, 9> thread_groups{
    0, 0, 0, 0, 0, slow_group, slow_group, lasting_group, lasting_group};

enum class role : std::uint8_t { first, second, stripe_0, stripe_1, redisson, shared, semaphore };

inline constexpr std::array role_names{"first",    "second", "striped#stripe:0", "striped#stripe:1",
                                       "redisson", "shared", "semaphore"};

constexpr std::size_t name_index(std::size_t group, role use) {
  return (group * role_names.size()) + static_cast<std::size_t>(use);
}

static_assert(name_index(lasting_group, role::semaphore) < most_names);

/// The names of an odd group share a Cluster slot, and the others are spread.
inline std::string group_prefix(std::size_t group) {
  std::string prefix = group < slow_group ? "quick" + std::to_string(group) : "slow";
  prefix = group == lasting_group ? "lasting" : prefix;
  return group % 2 == 1 ? '{' + prefix + "}:" : prefix + ':';
}

/// In the order of `name_index`.
inline std::vector<lock_name> names_for(const setup& on) {
  std::vector<lock_name> names;
  for (std::size_t group = 0; group <= lasting_group; ++group) {
    const auto short_ttl = group == slow_group ? 400ms : 250ms;
    for (const char* use : role_names) {
      names.push_back(
          {group_prefix(group) + use, group == lasting_group ? on.longest_ttl() : short_ttl});
    }
    names.back().permits = 2;
  }
  return names;
}

/// The groups whose slots the jobs share, so that resharding moves them too. Ticks use the last.
inline constexpr std::array<std::size_t, 4> job_groups{1, 3, 5, slow_group};

inline job_list list_of(job which, std::size_t group) {
  return {which, name_index(group, role::first)};
}

/// The name of a job's lock. Its list's key adds `list_suffix`.
inline std::string job_name(const job_list& list) {
  return group_prefix(list.beside / role_names.size())
      .append(job_names.at(static_cast<std::size_t>(list.of)));
}

inline constexpr const char* list_suffix = ":list";

/// A name that one process uses once, with a ttl longer than the round. If its key stays, it is an
/// orphan, and the name says whose and since when.
struct single_use_name {
  static constexpr std::string_view prefix = "single-use ";

  int process = 0;
  instant asked{};

  [[nodiscard]] std::string text() const {
    return std::string{prefix} + std::to_string(process) + ' ' +
           std::to_string(asked.time_since_epoch().count());
  }

  /// Reads the name that a key starts with, if it is one.
  static std::optional<single_use_name> of_key(const std::string& key) {
    if (!key.starts_with(prefix)) {
      return std::nullopt;
    }
    int process = 0;
    clock::rep ticks = 0;
    std::istringstream{key.substr(prefix.size())} >> process >> ticks;
    return single_use_name{process, instant{clock::duration{ticks}}};
  }
};

inline std::vector<hold_kind> kinds_for(const setup& on) {
  if (!on.scripting) {
    return {hold_kind::mutex, hold_kind::recursive, hold_kind::striped};
  }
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
