#include <bit>

#include <redlatch/detail/quorum/quorum_count.hpp>

#include "property.hpp"

namespace redlatch::detail {
namespace {

using votes = test::property;

std::size_t size_of(node_set nodes) { return static_cast<std::size_t>(std::popcount(nodes)); }

// Whether a second client can win while a first holds a majority, of which some nodes forget.
bool second_holder_possible(std::size_t nodes, std::size_t most_forgetful, bool guard) {
  const tally empty{nodes};
  for (node_set first = 0; first < only(nodes); ++first) {
    for (node_set young = 0; young < only(nodes) && size_of(first) >= empty.majority(); ++young) {
      const node_set free = (only(nodes) - 1) & (~first | young);
      for (node_set asked = free; asked != 0 && size_of(young) <= most_forgetful;
           asked = (asked - 1) & free) {
        if (tally{nodes, size_of(asked), guard ? size_of(asked & young) : 0}.carried()) {
          return true;
        }
      }
    }
  }
  return false;
}

TEST_F(votes, a_minority_that_restarts_empty_makes_no_second_holder) {
  for (std::size_t nodes = 1; nodes <= 7; ++nodes) {
    const std::size_t minority = nodes - tally{nodes}.majority();
    EXPECT_FALSE(second_holder_possible(nodes, minority, true)) << nodes;
  }
}

TEST_F(votes, it_would_without_the_guard_or_with_more_restarts) {
  EXPECT_TRUE(second_holder_possible(5, 1, false));
  EXPECT_TRUE(second_holder_possible(5, 3, true));
}

TEST_F(votes, a_set_that_has_just_started_works_when_all_agree) {
  for (std::size_t nodes = 1; nodes <= max_nodes; ++nodes) {
    EXPECT_TRUE((tally{nodes, nodes, nodes}.carried()));
    EXPECT_FALSE((tally{nodes, nodes - 1, nodes - 1}.carried()));
  }
}

TEST_F(votes, a_settled_result_survives_the_remaining_votes) {
  for (int round = 0; round < 20'000; ++round) {
    tally count{1 + below(9)};
    std::optional<bool> result;
    while (count.pending() > 0) {
      const std::size_t kind = below(6);
      count.yes += kind < 4 ? 1 : 0;
      count.young += kind == 0 ? 1 : 0;
      count.no += kind == 4 ? 1 : 0;
      count.failed += kind == 5 ? 1 : 0;
      ASSERT_FALSE(count.carried() && (count.refused() || count.hopeless()));
      ASSERT_EQ(result.value_or(count.carried()), count.carried());
      result = count.settled() ? std::optional{count.carried()} : result;
    }
    ASSERT_TRUE(result.has_value());
  }
}

}  // namespace
}  // namespace redlatch::detail
