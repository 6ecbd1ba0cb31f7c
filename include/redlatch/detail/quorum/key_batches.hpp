#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/store/kinds.hpp>

namespace redlatch::detail {

/// Which keys of different locks one request may have. A client starts with the most that its URL
/// allows, and moves down this list when a server shows that it must.
enum class key_grouping : std::uint8_t {
  any,
  same_slot,  ///< A Cluster, or a sharded database behind one address.
  none,       ///< A proxy that sends a script to the server of its first key.
};

/// Splits `items`, in order, into batches of at most `limit` that are each fit for one request.
/// `describe` gives an item's storage and key.
template <class Item, class Describe>
std::vector<std::vector<Item>> into_batches(std::vector<Item> items, key_grouping grouping,
                                            std::size_t limit, Describe describe) {
  std::vector<std::vector<Item>> batches;
  std::map<std::pair<storage, int>, std::size_t> open;
  for (Item& each : items) {
    const std::pair<storage, std::string_view> where = describe(each);
    const int slot = grouping == key_grouping::same_slot ? hash_slot(where.second) : 0;
    const auto [found, added] = open.try_emplace({where.first, slot});
    if (added || grouping == key_grouping::none || batches[found->second].size() == limit) {
      found->second = batches.size();
      batches.emplace_back();
    }
    batches[found->second].push_back(std::move(each));
  }
  return batches;
}

}  // namespace redlatch::detail
