#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/quorum/event_loop.hpp>
#include <redlatch/detail/quorum/key_batches.hpp>
#include <redlatch/detail/quorum/node_health.hpp>
#include <redlatch/detail/quorum/quorum_count.hpp>
#include <redlatch/detail/store/script_store.hpp>
#include <redlatch/detail/store/transaction_store.hpp>
#include <redlatch/detail/util/checks.hpp>
#include <redlatch/detail/util/indexed_set.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail {

/// A client's nodes: what is known of them, the loop that talks to them and the store that puts
/// requests into commands. One server is a quorum of one.
class node_group {
 public:
  /// `given.owner` must be set.
  node_group(node_list nodes, client_options given, environment& outside)
      : options{std::move(given)},
        cluster{std::ranges::any_of(nodes, [](auto& each) { return each->sharded(); })},
        health{describe(nodes)},
        address{joined_addresses(health)},
        loop{std::move(nodes), outside},
        grouping{cluster ? key_grouping::same_slot : key_grouping::any},
        longest_ttl{options.longest_ttl},
        environment_{outside},
        scripts_{settings()},
        transactions_{settings()} {}

  [[nodiscard]] std::size_t size() const noexcept { return health.size(); }
  [[nodiscard]] bool is_redlock() const noexcept { return size() > 1; }
  [[nodiscard]] node_set everyone() const noexcept { return only(size()) - 1; }
  [[nodiscard]] clock::time_point now() const noexcept { return loop.now(); }
  [[nodiscard]] clock::time_point io_deadline() const noexcept {
    return now() + options.io_timeout;
  }

  /// The store that the options choose.
  [[nodiscard]] detail::store& store() noexcept {
    return options.scripting ? static_cast<detail::store&>(scripts_) : transactions_;
  }

  /// For what only scripts can do. The caller has checked that they are allowed.
  [[nodiscard]] script_store& scripts() noexcept { return scripts_; }

  template <class T = std::uint64_t>
  T random() {
    std::array<std::uint8_t, sizeof(T)> bytes{};
    environment_.fill_random(bytes);
    return std::bit_cast<T>(bytes);
  }

  /// Whether a majority of the nodes pass a test of their `node_health`.
  template <class Test>
  [[nodiscard]] bool majority(Test test) const {
    return static_cast<std::size_t>(std::ranges::count_if(health, test)) >=
           quorum_count{size()}.majority();
  }

  /// Whether a majority have answered some request after `time`, so that they are at worst slow.
  /// On Cluster an answer may be another server's, and shows nothing.
  [[nodiscard]] bool answered_since(clock::time_point time) const {
    return !cluster &&
           majority([time](const node_health& each) { return each.last_answer > time; });
  }

  /// Whether the restart guard takes it that this node may have forgotten a holder.
  [[nodiscard]] bool has_just_restarted(const node_health& node) const noexcept {
    return options.restart_guard && node.started &&
           now() - *node.started < longest_ttl + drift(longest_ttl);
  }

  /// The yes votes that a free lock would get, by what each node's latest request has shown. The
  /// nodes in `left_out` give none.
  [[nodiscard]] quorum_count likely_votes(node_set left_out = 0) const noexcept {
    quorum_count votes{size()};
    for (std::size_t index = 0; index < size(); ++index) {
      const node_health& node = health[index];
      if (!has(left_out, index) && !node.failed && !node.write_unconfirmed) {
        ++votes.yes;
        votes.recently_restarted += has_just_restarted(node) ? 1U : 0U;
      }
    }
    return votes;
  }

  /// Whether those are a majority. The restart guard may ask for more, but only for a time.
  [[nodiscard]] bool majority_could_grant() const noexcept {
    return likely_votes().yes >= quorum_count{size()}.majority();
  }

  /// Whether a wait should go on through an outage. If no server has ever answered, the URL is
  /// probably mistyped.
  [[nodiscard]] bool outage_may_end() const {
    return options.wait_for_server || std::ranges::any_of(health, &node_health::ever_answered);
  }

  /// Whether a release or a commit gives the lock to a waiter. A lock with no queue of its own
  /// still serves that of other clients, unless `hand_over` is false.
  [[nodiscard]] bool hands_over(const lock_spec& spec) const noexcept {
    return spec.uses_queue || options.hand_over;
  }

  [[nodiscard]] std::string_view name_of(std::string_view key) const noexcept {
    return key.substr(options.key_prefix.size());
  }

  /// A failure with the text that the user is to see, which names the lock and the servers.
  [[nodiscard]] failure about_lock(std::string_view key, failure why) const {
    why.text.insert(0, about(name_of(key), address));
    return why;
  }

  [[noreturn]] void raise(std::string_view key, const failure& why) const {
    throw error{why.code, about_lock(key, why).text};
  }

  const client_options options;
  const bool cluster;
  std::vector<node_health> health;
  const std::string address;
  event_loop loop;
  key_grouping grouping;
  /// How long after its restart a node may be hiding a holder.
  clock::duration longest_ttl;
  /// Owns the quorum requests that are open, so that those which never finish end with the group.
  indexed_set<std::unique_ptr<indexed>> open_requests;

 private:
  store_settings settings() {
    // If a counter expired on a server whose clock is ahead, the next server could give a smaller
    // fence. So the counter also outlives the offset.
    return {'@' + options.owner, to_text(random<uuid>()),
            options.fence_retention + options.clock_offset, is_redlock(), cluster};
  }

  static std::string joined_addresses(const std::vector<node_health>& nodes) {
    std::string text;
    for (const node_health& each : nodes) {
      text.append(text.empty() ? "" : ",").append(each.address);
    }
    return text;
  }

  static std::vector<node_health> describe(const node_list& nodes) {
    if (nodes.empty() || nodes.size() > max_nodes) {
      reject("a client needs from 1 to " + std::to_string(max_nodes) + " nodes, not " +
             std::to_string(nodes.size()));
    }
    std::vector<node_health> known;
    for (const auto& each : nodes) {
      std::string name = each->address();
      if (name.empty()) {
        name = "connection " + std::to_string(known.size() + 1);
      }
      if (std::ranges::any_of(known, [&](auto& other) { return other.address == name; })) {
        reject("the server " + name + " is named twice; Redlock needs independent servers");
      }
      if (nodes.size() > 1 && each->sharded()) {
        reject("the Cluster " + name + " cannot be a node of Redlock");
      }
      known.push_back({.address = std::move(name)});
    }
    return known;
  }

  environment& environment_;
  script_store scripts_;
  transaction_store transactions_;
};

}  // namespace redlatch::detail
