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

/// The votes of some nodes on one question. One server is a quorum of one.
struct tally {
  std::size_t nodes = 1;
  std::size_t yes = 0;
  std::size_t young = 0;  ///< Of those that said yes, the ones that may have forgotten a holder.
  std::size_t no = 0;
  std::size_t failed = 0;

  [[nodiscard]] constexpr std::size_t majority() const noexcept { return (nodes / 2) + 1; }

  [[nodiscard]] constexpr std::size_t pending() const noexcept { return nodes - yes - no - failed; }

  /// Each young grant may hide an earlier holder, so it takes one more to make up for it. That
  /// stops at every node, so that a set which has just started can work.
  [[nodiscard]] constexpr bool carried() const noexcept {
    return yes >= majority() + std::min(young, nodes - majority());
  }

  /// No majority can say yes, whatever the silent nodes think.
  [[nodiscard]] constexpr bool refused() const noexcept { return no > nodes - majority(); }

  /// A majority has answered.
  [[nodiscard]] constexpr bool heard() const noexcept { return yes + no >= majority(); }

  /// The nodes are there, and some of them disagree.
  [[nodiscard]] constexpr bool opposed() const noexcept { return refused() || (heard() && no > 0); }

  /// So many have failed that a majority will never be heard.
  [[nodiscard]] constexpr bool hopeless() const noexcept { return nodes - failed < majority(); }

  /// No vote that is still to come can change the result.
  [[nodiscard]] constexpr bool settled() const noexcept {
    return carried() || refused() || hopeless() || pending() == 0;
  }
};

}  // namespace redlatch::detail
