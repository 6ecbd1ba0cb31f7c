#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/util/redis_error.hpp>
#include <redlatch/detail/util/server_info.hpp>
#include <redlatch/finding.hpp>
#include <redlatch/options.hpp>

// What `check` makes of the replies to `INFO` and `TIME`. Nothing here does I/O.

namespace redlatch::detail {

/// Why a reply is not the answer that was asked for.
inline failure cause_of(const reply& answer) {
  return answer.answered() ? classify_error(answer.text) : failure{answer.cause, answer.text};
}

inline bool succeeded(const reply& answer) noexcept {
  return answer.answered() && answer.type != reply_type::error;
}

/// The addresses of the replicas that are in sync, from the reply to `INFO`.
inline std::vector<std::string> online_replicas(std::string_view info) {
  std::vector<std::string> addresses;
  for (std::size_t index = 0;; ++index) {
    std::string_view line = info_field(info, "slave" + std::to_string(index));
    if (line.empty()) {
      return addresses;
    }
    std::string host;
    std::string port;
    // Kvrocks gives no state.
    bool online = true;
    while (!line.empty()) {
      std::string_view value = take_until(line, ',');
      const std::string_view name = take_until(value, '=');
      host = name == "ip" ? value : host;
      port = name == "port" ? value : port;
      online = name == "state" ? value == "online" : online;
    }
    if (online) {
      std::string address = contains(host, ":") ? "[" + host + "]" : host;
      addresses.push_back(printable(address.append(":").append(port)));
    }
  }
}

inline std::optional<finding> eviction_finding(const std::string& server, std::string_view info) {
  const std::string policy = printable(info_field(info, "maxmemory_policy"), 40);
  if (policy.empty()) {
    return finding{severity::unknown, server,
                   "the server does not give its eviction policy; make sure that it is noeviction"};
  }
  if (std::string text = eviction_warning(info); !text.empty()) {
    return finding{severity::error, server, std::move(text)};
  }
  if (policy == "noeviction") {
    return std::nullopt;
  }
  return finding{severity::warning, server,
                 "maxmemory-policy is " + policy +
                     ", which will evict locks if maxmemory is ever set; set it to noeviction"};
}

inline std::optional<finding> replica_finding(const std::string& server, std::string_view info,
                                              int min_replicas) {
  if (info_field(info, "connected_slaves").empty()) {
    return finding{severity::unknown, server,
                   "the server does not list its replicas; if it has any, set min_replicas"};
  }
  const auto count = std::ssize(online_replicas(info));
  const std::string state = "it has " + std::to_string(count) +
                            (count == 1 ? " replica" : " replicas") + " and min_replicas is " +
                            std::to_string(min_replicas);
  if (count < min_replicas) {
    return finding{severity::error, server,
                   state + ", so no lock can be taken; add replicas, or lower min_replicas"};
  }
  if (count == min_replicas) {
    return std::nullopt;
  }
  return finding{severity::warning, server,
                 state + ", so a failover to a replica that lacks a lock can admit a second " +
                     "holder; set min_replicas=" + std::to_string(count) + ", or check fences"};
}

/// The findings in a master's reply to `INFO`.
inline std::vector<finding> info_findings(const std::string& server, const reply& info,
                                          const client_options& options, bool redlock) {
  std::vector<finding> found;
  if (!succeeded(info)) {
    const bool denied = cause_of(info).code == errc::permission;
    found.push_back(
        {severity::unknown, server,
         std::string{"cannot see the eviction policy or the replicas, because "} +
             (denied ? "INFO is denied; allow +info"
                     : "there is no INFO, as behind a proxy; check the servers directly")});
  } else {
    for (const auto& each : {eviction_finding(server, info.text),
                             replica_finding(server, info.text, options.min_replicas)}) {
      if (each) {
        found.push_back(*each);
      }
    }
  }
  if (redlock && options.restart_guard && info_field(info.text, "uptime_in_seconds").empty()) {
    found.push_back({severity::error, server,
                     "Redlock cannot use it without its uptime; allow +info, or set "
                     "restart_guard=false if it syncs every write to disk"});
  }
  return found;
}

/// How far a server's clock is ahead of the client's steady clock: at least, and at most.
struct clock_reading {
  std::string server;
  std::chrono::microseconds least{};
  std::chrono::microseconds most{};
};

/// Reads the reply to a `TIME` that was sent and answered at these times.
inline std::optional<clock_reading> read_clock(const std::string& server, const reply& time,
                                               clock::time_point sent, clock::time_point answered) {
  using std::chrono::duration_cast;
  using std::chrono::microseconds;
  if (time.elements.size() != 2) {
    return std::nullopt;
  }
  const auto seconds = parse_number(time.elements[0].text, std::int64_t{1} << 40U);
  const auto fraction = parse_number(time.elements[1].text, 999'999);
  if (!seconds || !fraction) {
    return std::nullopt;
  }
  const microseconds theirs = std::chrono::seconds{*seconds} + microseconds{*fraction};
  return clock_reading{server, theirs - duration_cast<microseconds>(answered.time_since_epoch()),
                       theirs - duration_cast<microseconds>(sent.time_since_epoch())};
}

/// Reports the two clocks that are furthest apart, if they certainly differ by more than `allowed`.
/// With `keys_move`, a key that one of the servers wrote can expire by the clock of another.
inline std::optional<finding> clock_finding(const std::vector<clock_reading>& readings,
                                            std::chrono::milliseconds allowed, bool keys_move) {
  // The allowance for drift, which every lease has, covers this much at a ttl of 5 s.
  constexpr std::chrono::milliseconds tolerance{50};
  if (readings.empty()) {
    return std::nullopt;
  }
  const clock_reading& ahead = *std::ranges::max_element(readings, {}, &clock_reading::least);
  const clock_reading& behind = *std::ranges::min_element(readings, {}, &clock_reading::most);
  if (ahead.least - behind.most <= allowed + tolerance) {
    return std::nullopt;
  }
  const auto in_ms = [](std::chrono::microseconds time) {
    return std::to_string(std::chrono::ceil<std::chrono::milliseconds>(time).count());
  };
  return finding{
      keys_move ? severity::error : severity::warning, ahead.server,
      "its clock is " + in_ms(ahead.least - behind.most) + " ms ahead of " + behind.server +
          (keys_move ? ", so a lock that moves between them expires early"
                     : ", so one of them is not kept in step and may jump") +
          "; synchronise the clocks, or set clock_offset=" + in_ms(ahead.most - behind.least) +
          "ms"};
}

}  // namespace redlatch::detail
