#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace redlatch::detail {

/// Some of a client's nodes, one bit each.
using node_set = std::uint32_t;
inline constexpr std::size_t max_nodes = 31;

constexpr node_set only(std::size_t node) noexcept { return node_set{1} << node; }

constexpr bool has(node_set nodes, std::size_t node) noexcept { return (nodes & only(node)) != 0; }

/// The results of one request on some nodes. One server is a quorum of one.
struct quorum_count {
  std::size_t nodes = 1;
  std::size_t yes = 0;
  /// Of those that said yes, the ones that may have forgotten a holder.
  std::size_t recently_restarted = 0;
  std::size_t no = 0;
  std::size_t failed = 0;

  [[nodiscard]] constexpr std::size_t majority() const noexcept { return (nodes / 2) + 1; }

  [[nodiscard]] constexpr std::size_t pending() const noexcept { return nodes - yes - no - failed; }

  /// Each yes from a restarted node may hide an earlier holder, so it takes one more to make up for
  /// it. That stops at every node, so that a set which has just started can work.
  [[nodiscard]] constexpr bool granted() const noexcept {
    return yes >= majority() + std::min(recently_restarted, nodes - majority());
  }

  /// No majority can say yes, whatever the silent nodes think.
  [[nodiscard]] constexpr bool denied() const noexcept { return no > nodes - majority(); }

  /// A majority has answered.
  [[nodiscard]] constexpr bool majority_replied() const noexcept { return yes + no >= majority(); }

  /// The nodes are there, and some of them disagree.
  [[nodiscard]] constexpr bool contested() const noexcept {
    return denied() || (majority_replied() && no > 0);
  }

  /// So many have failed that a majority will never answer.
  [[nodiscard]] constexpr bool majority_unreachable() const noexcept {
    return nodes - failed < majority();
  }

  /// No answer that is still to come can change the result.
  [[nodiscard]] constexpr bool decided() const noexcept {
    return granted() || denied() || majority_unreachable() || pending() == 0;
  }
};

}  // namespace redlatch::detail
