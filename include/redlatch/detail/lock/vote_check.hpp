#pragma once

#include <bit>
#include <chrono>
#include <cstddef>
#include <memory>

#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// Over Redlock, a node can say yes and then restart empty before the last yes of the vote is in.
/// The token then never had a majority at any one time, and a rival may have one. So a vote that
/// leaves time for that is repeated. It counts once each of a majority has also said yes in an
/// earlier vote, whose key cannot have expired: all of those had the token when this vote was sent.
/// A repeat that does not count has found one more node, so there are few.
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
    if (!in_doubt) {
      return false;
    }
    if (!earlier_ || nodes.now() >= earlier_->valid_until) {
      earlier_ = std::make_unique<earlier_votes>(earlier_votes{valid_until});
    }
    const node_set twice = trusted & earlier_->yes;
    earlier_->yes |= trusted;
    return static_cast<std::size_t>(std::popcount(twice)) < count.majority();
  }

 private:
  struct earlier_votes {
    clock::time_point valid_until;  // Of the first.
    node_set yes = 0;
  };

  std::unique_ptr<earlier_votes> earlier_;  // Every open wait has this class, and few need it.
};

}  // namespace redlatch::detail
