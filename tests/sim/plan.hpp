#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/options.hpp>

#include "faults/dice.hpp"
#include "sim/engine.hpp"
#include "sim/time.hpp"
#include "sim/trace.hpp"

namespace redlatch::sim {

using detail::kind;
using std::chrono::milliseconds;

enum class layout : std::uint8_t { single, replicated, cluster, redlock };

enum class fault : std::uint8_t {
  delay,
  swallow,
  cut,
  partition,
  lose_messages,
  pause,
  kill,
  flush_scripts,
  restart,
  restart_empty,
  replica_lag,
  failover,
  migration,
  force_unlock,
};

inline constexpr std::array<std::string_view, 14> fault_names{
    "delay",       "swallow",  "cut",           "partition",   "lose_messages",
    "pause",       "kill",     "flush_scripts", "restart",     "restart_empty",
    "replica_lag", "failover", "migration",     "force_unlock"};

/// The mix of one run, which its seed draws.
struct plan {
  sim::layout layout = layout::single;
  std::vector<drifting_clock> server_clocks{};
  /// The servers' clocks differ by more than the clients have been told.
  bool undeclared_offsets = false;
  /// A message takes from this to twice this.
  duration latency{};
  client_options client{};
  std::size_t processes = 0;
  std::size_t workers_each = 0;
  std::vector<std::string> names{};
  std::vector<lock_plan> locks{};
  /// The work includes guarded commands, `once` and `periodic`.
  bool guarded = false;
  /// Most holds last long enough to be renewed, or none does.
  bool long_holds = false;
  bool only_short_holds = false;
  /// The usual limit of a hold's length, and of a pause between two.
  duration pace{};
  /// Past this many commands, workers rest until the next second.
  std::int64_t commands_each_second = 400;
  std::vector<fault> faults{};
  duration fault_gap{};
  duration longest_fault{};
  instant faults_end{};
  instant work_ends{};

  [[nodiscard]] std::size_t nodes() const {
    return layout == layout::redlock ? server_clocks.size() : 1;
  }
  [[nodiscard]] duration round_trip() const { return (client.min_replicas > 0 ? 12 : 4) * latency; }
};

/// From `least` to `most`, with each power of two about as likely as the others.
inline duration spread(faults::dice& dice, duration least, duration most) {
  const auto doublings =
      static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(most / least)));
  const duration low = least * (std::int64_t{1} << dice.below(std::max<std::size_t>(doublings, 1)));
  const auto extra = static_cast<std::int64_t>(dice.below(static_cast<std::size_t>(low.count())));
  return std::min(low + duration{extra}, most);
}

template <class T>
T one_of(faults::dice& dice, std::initializer_list<T> choices) {
  return *(choices.begin() + dice.below(choices.size()));
}

/// Clocks run up to 0.49% fast or slow, so no two differ by the 1% that the guarantees allow.
inline std::int64_t draw_ppm(faults::dice& dice) {
  return one_of<std::int64_t>(dice, {-4900, 0, 70, 4900});
}

inline std::string describe(const lock_plan& lock) {
  constexpr std::array kinds{"mutex",  "recursive_mutex", "fair_mutex", "multi_mutex",
                             "reader", "writer",          "semaphore",  "redisson_mutex"};
  std::string text = kinds.at(static_cast<std::size_t>(lock.kind));
  text += std::array{"", " of once", " of periodic"}.at(static_cast<std::size_t>(lock.job));
  text += lock.permits > 0 ? " of " + std::to_string(lock.permits) : "";
  for (const std::string& name : lock.names) {
    text += ' ' + name;
  }
  return text;
}

inline std::string describe(const plan& mix) {
  constexpr std::array layouts{"one server", "master and replica", "Cluster", "Redlock"};
  const auto setting = [](const char* name, auto value) {
    return std::string{", "} + name + ' ' + std::to_string(value);
  };
  const client_options& client = mix.client;
  std::string text = layouts.at(static_cast<std::size_t>(mix.layout));
  text += setting("servers", mix.server_clocks.size()) + setting("processes", mix.processes) +
          setting("workers each", mix.workers_each) + ", latency " + in_seconds(mix.latency) +
          "\n  client" + setting("io_timeout", client.io_timeout.count()) +
          setting("min_replicas", client.min_replicas) + setting("scripting", client.scripting) +
          setting("hand_over", client.hand_over) +
          setting("clock_offset", client.clock_offset.count()) +
          setting("restart_guard", client.restart_guard);
  for (const lock_plan& each : mix.locks) {
    const lock_options& options = each.options;
    text += "\n  " + describe(each) + setting("ttl", options.ttl.count()) +
            setting("auto_renew", options.auto_renew) +
            setting("max_hold", options.max_hold.value_or(0ms).count()) +
            setting("min_hold", options.min_hold.count()) + setting("fenced", options.fenced) +
            setting("wait_for_release", options.wait_for_release);
  }
  text += "\n  faults:";
  for (const fault each : mix.faults) {
    text.append(" ").append(fault_names.at(static_cast<std::size_t>(each)));
  }
  return text;
}

}  // namespace redlatch::sim
