#pragma once

#include <algorithm>
#include <chrono>

#include <redlatch/detail/quorum/node_group.hpp>

namespace redlatch::detail {

/// Notices that this process was not running for a while, and chooses the length of its grants.
/// If a lock is granted to a stalled process, nobody can use it until the grant ends. So a process
/// that has just been stalled asks for brief grants, and confirms each before it counts on it.
class stall_detector {
 public:
  /// Below `min_ttl`, which is how lua/queue/grant.lua knows it.
  static constexpr std::chrono::milliseconds brief_grant{20};

  explicit stall_detector(node_group& nodes) : nodes_{nodes} {}

  /// It watches only while the client has waiters.
  void start() {
    const auto due = nodes_.now() + interval;
    nodes_.loop.set(timer_, due, [this, due] {
      check(due);
      start();
    });
  }

  void stop() noexcept { timer_.cancel(); }

  /// The grant that a new queue entry should ask for.
  [[nodiscard]] std::chrono::milliseconds grant_for(const lock_spec& spec) {
    check(timer_.due());  // A caller may wake from the stall before the timer fires.
    const auto full = spec.usual_grant();
    if (nodes_.now() >= stalls_until_) {
      return full;
    }
    const auto slowest =
        std::ranges::max_element(nodes_.health, {}, &node_health::round_trip)->round_trip;
    return std::clamp(std::chrono::ceil<std::chrono::milliseconds>(4 * slowest), brief_grant, full);
  }

  /// Whether a waiter should queue for another length of grant, because a stall has come or been
  /// forgotten since it queued.
  [[nodiscard]] bool grant_is_outdated(const holder& who) {
    // Over Redlock every refusal brings a new entry anyway.
    if (nodes_.is_redlock() || !who.may_be_queued()) {
      return false;
    }
    const auto full = who.spec->usual_grant();
    const auto wanted = grant_for(*who.spec);
    return who.grant_ms == full.count() ? wanted < full / 2 : nodes_.now() >= stalls_until_;
  }

 private:
  static constexpr std::chrono::milliseconds interval{100};
  static constexpr std::chrono::milliseconds least_stall{150};
  static constexpr std::chrono::seconds remembered_for{10};

  void check(clock::time_point due) {
    if (const auto now = nodes_.now(); now - least_stall > due) {
      stalls_until_ = now + remembered_for;
    }
  }

  node_group& nodes_;
  timer timer_;
  clock::time_point stalls_until_{};
};

}  // namespace redlatch::detail
