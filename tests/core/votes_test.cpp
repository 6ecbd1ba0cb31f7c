#include <bit>

#include <redlatch/detail/quorum/quorum_count.hpp>

#include "property.hpp"

namespace redlatch::detail {
namespace {

using votes = test::property;

std::size_t size_of(node_set nodes) { return static_cast<std::size_t>(std::popcount(nodes)); }

// Whether a second client can win while a first holds a majority, of which some nodes forget.
bool second_holder_possible(std::size_t nodes, std::size_t most_forgetful, bool guard) {
  const quorum_count empty{nodes};
  for (node_set first = 0; first < only(nodes); ++first) {
    for (node_set young = 0; young < only(nodes) && size_of(first) >= empty.majority(); ++young) {
      const node_set free = (only(nodes) - 1) & (~first | young);
      for (node_set asked = free; asked != 0 && size_of(young) <= most_forgetful;
           asked = (asked - 1) & free) {
        if (quorum_count{nodes, size_of(asked), guard ? size_of(asked & young) : 0}.granted()) {
          return true;
        }
      }
    }
  }
  return false;
}

TEST_F(votes, a_minority_that_restarts_empty_makes_no_second_holder) {
  for (std::size_t nodes = 1; nodes <= 7; ++nodes) {
    const std::size_t minority = nodes - quorum_count{nodes}.majority();
    EXPECT_FALSE(second_holder_possible(nodes, minority, true)) << nodes;
  }
}

TEST_F(votes, it_would_without_the_guard_or_with_more_restarts) {
  EXPECT_TRUE(second_holder_possible(5, 1, false));
  EXPECT_TRUE(second_holder_possible(5, 3, true));
}

TEST_F(votes, a_set_that_has_just_started_works_when_all_agree) {
  for (std::size_t nodes = 1; nodes <= max_nodes; ++nodes) {
    EXPECT_TRUE((quorum_count{nodes, nodes, nodes}.granted()));
    EXPECT_FALSE((quorum_count{nodes, nodes - 1, nodes - 1}.granted()));
  }
}

TEST_F(votes, a_settled_result_survives_the_remaining_votes) {
  for (int round = 0; round < 20'000; ++round) {
    quorum_count count{1 + below(9)};
    std::optional<bool> result;
    while (count.pending() > 0) {
      const std::size_t kind = below(6);
      count.yes += kind < 4 ? 1 : 0;
      count.recently_restarted += kind == 0 ? 1 : 0;
      count.no += kind == 4 ? 1 : 0;
      count.failed += kind == 5 ? 1 : 0;
      ASSERT_FALSE(count.granted() && (count.denied() || count.majority_unreachable()));
      ASSERT_EQ(result.value_or(count.granted()), count.granted());
      result = count.decided() ? std::optional{count.granted()} : result;
    }
    ASSERT_TRUE(result.has_value());
  }
}

}  // namespace
}  // namespace redlatch::detail
