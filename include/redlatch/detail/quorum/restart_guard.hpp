#pragma once

#include <optional>

#include <redlatch/detail/quorum/node_group.hpp>
#include <redlatch/detail/quorum/node_result.hpp>

namespace redlatch::detail {

/// A failure if that node is another node under a second address.
inline std::optional<failure> find_duplicate(const node_group& nodes, const node_health& node) {
  for (const node_health& other : nodes.health) {
    if (&other != &node && !node.run_id.empty() && other.run_id == node.run_id) {
      return failure{errc::invalid_argument, "it is the same server as " + other.address +
                                                 "; Redlock needs independent servers"};
    }
  }
  return std::nullopt;
}

/// For a yes that makes a holder over Redlock: marks the result if the node has just restarted.
/// Returns why the yes cannot count, if it cannot.
inline std::optional<failure> check_node_identity(node_group& nodes, node_result& result) {
  node_health& node = nodes.health[result.node];
  if (auto duplicate = find_duplicate(nodes, node)) {
    return duplicate;
  }
  if (!nodes.options.restart_guard) {
    return std::nullopt;
  }
  if (!node.started) {
    node.link = 0;
    return failure{errc::permission,
                   "INFO did not give its uptime; allow INFO, or set restart_guard=false"};
  }
  result.recently_restarted = nodes.has_just_restarted(node);
  return std::nullopt;
}

}  // namespace redlatch::detail
