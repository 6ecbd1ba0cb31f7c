#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/routing/discovery_query.hpp>
#include <redlatch/detail/net/routing/replies.hpp>

namespace redlatch::detail::net {

/// Fetches the slot map of a Cluster when it is wanted, and only from a node of that same Cluster.
class slot_map_query {
 public:
  /// How a fetch ended. Neither is set while it runs.
  struct result {
    std::vector<slot_range> ranges{};
    maybe_failure error{};
  };

  slot_map_query(connection_settings settings, std::vector<endpoint> seeds)
      : settings_{std::move(settings)}, seeds_{std::move(seeds)}, query_{settings_, head_start} {}

  [[nodiscard]] bool running() const noexcept { return query_.running(); }
  [[nodiscard]] bool due(clock::time_point now) const noexcept {
    return wanted_ && !running() && now >= next_at_;
  }
  [[nodiscard]] std::size_t fetches() const noexcept { return fetches_; }
  /// Of the latest map. Empty if the servers give none.
  [[nodiscard]] const std::set<std::string>& node_ids() const noexcept { return ids_; }

  /// The map seems to be out of date.
  void request_fetch() noexcept { wanted_ = true; }

  /// Asks the `live` nodes first, taking turns in case one is behind, then every other address.
  /// All live nodes may be cut off from the rest of the Cluster, and never learn of a failover. So
  /// every second fetch begins with another node of the map.
  void start(const std::vector<endpoint>& live, clock::time_point now) {
    wanted_ = false;
    next_at_ = now + min_interval;
    const std::size_t turn = ++fetches_ / 2;
    std::vector<endpoint> servers;
    if (fetches_ % 2 == 1 && !mapped_.empty()) {
      servers.push_back(mapped_[turn % mapped_.size()]);
    }
    for (const std::vector<endpoint>* group : {&live, &std::as_const(mapped_)}) {
      for (std::size_t at = 0; at < group->size(); ++at) {
        add_once(servers, (*group)[(turn + at) % group->size()]);
      }
    }
    for (const endpoint& seed : seeds_) {
      add_once(servers, seed);
    }
    replacement_.reset();
    query_.start(servers, {{"CLUSTER", "SLOTS"}});
  }

  void prepare(poll_set& polls) {
    query_.prepare(polls);
    if (wanted_ && !running()) {
      polls.wake_by(next_at_);
    }
  }

  result advance(const poll_set& polls) {
    for (const discovery_query::answer& each : query_.advance(polls)) {
      if (result got = read(each); got.error) {
        query_.reject(each.source, *got.error);
      } else {
        return got;
      }
    }
    if (!running() || query_.pending() != 0) {
      return {};
    }
    query_.stop();
    if (auto other = std::exchange(replacement_, std::nullopt)) {
      settings_.deployment->notices.push_back(
          {notice_type::warning, other->source.name(),
           "leads to a Cluster with none of the earlier nodes; the client now uses that one"});
      ids_.clear();
      return read(*other);
    }
    next_at_ = retry_time(polls.now, backoff_, settings_);
    const failure& cause = query_.last_failure();
    return {.error = failure{cause.code, "no Cluster node gave the slot map: " + cause.text}};
  }

 private:
  static constexpr std::chrono::milliseconds head_start{200};
  static constexpr std::chrono::milliseconds min_interval{100};

  static void add_once(std::vector<endpoint>& servers, const endpoint& server) {
    if (std::ranges::find(servers, server) == servers.end()) {
      servers.push_back(server);
    }
  }

  // Anyone may get an IP address next, but a host name in the URL says which Cluster the user
  // means.
  [[nodiscard]] bool is_named_seed(const endpoint& server) const {
    return std::ranges::find(seeds_, server.host, &endpoint::host) != seeds_.end() &&
           server.host != "localhost" && look_up_host(server.host, server.port, true).found.empty();
  }

  result read(const discovery_query::answer& said) {
    auto ranges = parse_slot_map(said.replies.back(), said.source);
    if (!ranges) {
      return {.error = failure{errc::protocol, "sent a malformed slot map"}};
    }
    if (ranges->empty()) {
      return {.error = failure{errc::unavailable, "knows of no node that serves a slot"}};
    }
    auto ids = parse_node_ids(said.replies.back());
    if (!ids_.empty() && !share_a_node(ids, ids_)) {
      if (is_named_seed(said.source)) {
        replacement_ = said;
      }
      return {.error = other_cluster()};
    }
    query_.stop();
    backoff_.reset();
    ids_ = std::move(ids);
    mapped_.clear();
    for (const slot_range& range : *ranges) {
      add_once(mapped_, range.master);
      for (const endpoint& replica : range.replicas) {
        add_once(mapped_, replica);
      }
    }
    return {.ranges = std::move(*ranges)};
  }

  connection_settings settings_;
  std::vector<endpoint> seeds_;
  discovery_query query_;
  /// Masters and replicas of the latest map.
  std::vector<endpoint> mapped_;
  std::set<std::string> ids_;
  /// Another Cluster's map, from a named seed. It counts if no earlier node answers, because a
  /// hosted service may replace every node while the client is idle.
  std::optional<discovery_query::answer> replacement_;
  bool wanted_ = false;
  clock::time_point next_at_;
  std::size_t fetches_ = 0;
  backoff backoff_;
};

}  // namespace redlatch::detail::net
