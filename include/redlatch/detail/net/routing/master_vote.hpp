#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/resolver.hpp>

namespace redlatch::detail::net {

/// How many servers these addresses lead to. A server may have one of IPv4 and one of IPv6, of
/// which only one may work. So a host name counts with the family in which it has more addresses.
inline std::size_t count_servers(const std::vector<endpoint>& addresses) {
  std::map<std::string, std::array<std::size_t, 2>> by_name;
  for (const endpoint& each : addresses) {
    ++by_name[each.name()].at(to_socket_address(each.address).is_ipv6() ? 1 : 0);
  }
  std::size_t count = 0;
  for (const auto& [name, families] : by_name) {
    count += std::max(families[0], families[1]);
  }
  return count;
}

/// What a Sentinel says, at one of its addresses.
struct master_vote {
  endpoint source{};
  endpoint master{};
  /// It rises with every failover. Empty if the Sentinel's ACL hides it.
  std::optional<std::int64_t> epoch{};
  /// The Sentinel's position in the URL.
  std::size_t position = 0;
};

/// How many Sentinels gave the votes that `counts` accepts.
template <class Predicate>
std::size_t count_voters(const std::vector<master_vote>& votes, Predicate counts) {
  std::vector<endpoint> sources;
  for (const master_vote& each : votes) {
    if (counts(each)) {
      sources.push_back(each.source);
    }
  }
  return count_servers(sources);
}

inline bool all_have_epochs(const std::vector<master_vote>& votes) {
  return std::ranges::all_of(votes, [](const master_vote& each) { return each.epoch.has_value(); });
}

/// The vote with the newest epoch, and among equals one for the master that most Sentinels name. In
/// a tie the client keeps its `current` master, unless that has failed. There must be a vote.
inline master_vote best_vote(const std::vector<master_vote>& votes, const endpoint& current,
                             bool current_failed) {
  const bool by_epoch = all_have_epochs(votes);
  const auto rank = [&](const master_vote& vote) {
    const std::size_t supporters = count_voters(votes, [&](const master_vote& each) {
      return each.master == vote.master && (!by_epoch || each.epoch == vote.epoch);
    });
    return std::tuple{by_epoch ? vote.epoch : std::nullopt, supporters,
                      (vote.master == current) != current_failed, ~vote.position};
  };
  return *std::ranges::max_element(votes, {}, rank);
}

}  // namespace redlatch::detail::net
