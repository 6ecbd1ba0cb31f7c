#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include <redlatch/detail/net/endpoint.hpp>

namespace redlatch::detail::net {

/// What one Sentinel says.
struct master_vote {
  endpoint master{};
  /// It rises with every failover. Empty if the Sentinel's ACL hides it.
  std::optional<std::int64_t> epoch{};
  /// The Sentinel's position in the URL.
  std::size_t position = 0;
};

/// The vote with the newest epoch, and among equals one for the master that most Sentinels name. In
/// a tie the client keeps its `current` master, unless that has failed. There must be a vote.
inline master_vote best_vote(const std::vector<master_vote>& votes, const endpoint& current,
                             bool current_failed) {
  const bool by_epoch =
      std::ranges::all_of(votes, [](const master_vote& each) { return each.epoch.has_value(); });
  const auto rank = [&](const master_vote& vote) {
    const auto supporters = std::ranges::count_if(votes, [&](const master_vote& each) {
      return each.master == vote.master && (!by_epoch || each.epoch == vote.epoch);
    });
    return std::tuple{by_epoch ? vote.epoch : std::nullopt, supporters,
                      (vote.master == current) != current_failed, ~vote.position};
  };
  return *std::ranges::max_element(votes, {}, rank);
}

}  // namespace redlatch::detail::net
