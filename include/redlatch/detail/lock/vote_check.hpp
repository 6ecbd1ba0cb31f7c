#pragma once

#include <bit>
#include <chrono>
#include <cstddef>

#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// Over Redlock, a node can say yes and then restart empty before the last yes of the vote is in.
/// The token then never had a majority at any one time, and a rival may have one. So a vote that
/// leaves time for that is repeated. It counts once a majority have said yes twice running, before
/// the keys of the first time could expire.
class vote_check {
 public:
  /// No node is taken to come back sooner than this, unless the client sees its connection cut.
  static constexpr std::chrono::milliseconds shortest_restart{250};

  /// Takes a vote that one token has won until `valid_until`, and says whether it must be repeated.
  bool must_repeat(const node_group& nodes, const quorum_request& asked,
                   clock::time_point valid_until) {
    const quorum_count& count = asked.count();
    // If every node said yes, those that cannot have forgotten are a majority.
    if (count.yes == count.nodes || !nodes.options.restart_guard) {
      return false;
    }
    bool in_doubt = nodes.now() - asked.sent_at() >= shortest_restart;
    node_set trusted = 0;
    asked.for_each_result([&](const node_result& each) {
      in_doubt = in_doubt || (each.yes() && nodes.loop.last_cut(each.node) >= asked.sent_at());
      trusted |= each.yes() && !each.recently_restarted ? only(each.node) : 0;
    });
    const node_set twice = nodes.now() < last_valid_until_ ? trusted & last_yes_ : 0;
    last_yes_ = trusted;
    last_valid_until_ = valid_until;
    return in_doubt && static_cast<std::size_t>(std::popcount(twice)) < count.majority();
  }

 private:
  clock::time_point last_valid_until_{};
  node_set last_yes_ = 0;
};

}  // namespace redlatch::detail
