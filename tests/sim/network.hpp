#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/testing/memory_server.hpp>

#include "sim/world.hpp"

namespace redlatch::sim {

enum class direction : std::uint8_t { to_server, to_client };

/// One TCP connection. What is sent in one direction arrives in order, or not at all. It still
/// arrives after the client has closed its end or died.
struct link {
  /// A command on its way, and whether `ASKING` went before it.
  struct sent_command {
    command words;
    bool asking = false;
  };

  std::size_t process = 0;
  std::size_t server = 0;
  /// It was reset, so nothing more arrives.
  bool cut = false;
  /// For each direction: nothing arrives before this.
  std::array<instant, 2> clear_at{};
  /// For each direction: everything vanishes, and nobody is told.
  std::array<bool, 2> swallows{};

  // The client's end.
  /// Empty once the client has closed it.
  std::function<void()> wake{};
  bool established = false;
  bool reset_seen = false;
  std::vector<reply> replies{};
  std::vector<notice> notices{};

  // The server's end.
  detail::testing::session session{};
  std::deque<sent_command> backlog{};
  std::set<std::string> channels{};
  /// The write that a `WAIT` waits for the replica to confirm.
  std::optional<std::uint64_t> waits_for{};
  std::uint64_t waits_begun = 0;
  std::uint64_t last_write = 0;
};

using link_ptr = std::shared_ptr<link>;

/// Carries data between processes and servers.
class network {
 public:
  explicit network(world& around) : world_{around}, blocked_until_(around.plan.processes) {}

  /// Called for each request that is sent, so that faults can strike at the worst moments.
  std::function<void(const link_ptr&, const std::vector<command>&)> on_request;

  /// Runs `arrive` at the other end.
  template <class Arrive>
  void send(const link_ptr& over, direction way, Arrive arrive) {
    const auto index = static_cast<std::size_t>(way);
    if (over->swallows[index]) {
      // The client notices only when a request times out.
      disturb(*over, world_.now() + world_.plan.client.io_timeout);
      return;
    }
    over->clear_at[index] = std::max(over->clear_at[index], arrival(*over, way));
    world_.events.at(over->clear_at[index], [over, way, arrive = std::move(arrive)]() mutable {
      if (over->cut || (way == direction::to_client && !over->wake)) {
        return;
      }
      arrive(over);
      if (way == direction::to_client) {
        over->wake();
      }
    });
  }

  /// Resets a link. The server knows at once, and the client when the news reaches it.
  void cut(const link_ptr& which) {
    if (std::exchange(which->cut, true)) {
      return;
    }
    const instant seen = arrival(*which, direction::to_client);
    disturb(*which, seen);
    world_.events.at(seen, [which] {
      which->reset_seen = true;
      if (which->wake) {
        which->wake();
      }
    });
  }

  /// Holds up what is sent from now on over one link. A new link is not affected.
  void stall(link& which, direction way, instant until) {
    instant& clear_at = which.clear_at[static_cast<std::size_t>(way)];
    clear_at = std::max(clear_at, until);
    disturb(which, until);
  }

  /// Holds up what is sent from now on between these processes and servers.
  void block(members processes, members servers, direction way, instant until) {
    for (std::size_t process = 0; process < blocked_until_.size(); ++process) {
      for (std::size_t server = 0; server < most_servers; ++server) {
        if (includes(processes, process) && includes(servers, server)) {
          instant& blocked = blocked_until_[process][server][static_cast<std::size_t>(way)];
          blocked = std::max(blocked, until);
        }
      }
    }
    world_.incidents.disturb(processes, servers, world_.now(), until);
  }

  /// The time that one message takes.
  duration latency() {
    const auto least = static_cast<std::size_t>(world_.plan.latency.count());
    return duration{static_cast<std::int64_t>(least + world_.dice.below(least))};
  }

 private:
  instant arrival(const link& over, direction way) {
    const instant blocked =
        blocked_until_[over.process][over.server][static_cast<std::size_t>(way)];
    return std::max(world_.now(), blocked) + latency();
  }

  void disturb(const link& which, instant until) {
    world_.incidents.disturb(just(which.process), just(which.server), world_.now(), until);
  }

  world& world_;
  std::vector<std::array<std::array<instant, 2>, most_servers>> blocked_until_;
};

}  // namespace redlatch::sim
