// Stripes.

#include <set>

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

struct striped_rules : in_each_setting {
  striped_mutex ours = alice.open_striped("stock", 4);
  striped_mutex theirs = bob.open_striped("stock", 4);
};
REDLATCH_FOR_EACH_SETTING(striped_rules);

TEST_P(striped_rules, a_key_excludes_just_the_keys_of_its_stripe) {
  const lease held = ours.for_key(42).acquire();
  const std::size_t busy = ours.index_of("42");
  EXPECT_GT(place.copies("stock#stripe:" + std::to_string(busy)), 0);
  std::set<std::size_t> seen;
  for (int number = 0; number < 40; ++number) {
    const std::string key = "item " + std::to_string(number);
    seen.insert(theirs.index_of(key));
    EXPECT_EQ(is_free(theirs.for_key(key)), theirs.index_of(key) != busy) << key;
  }
  EXPECT_EQ(seen, (std::set<std::size_t>{0, 1, 2, 3}));
}

TEST_P(striped_rules, any_free_stripe_is_found_and_named) {
  std::map<std::size_t, lease> taken;
  while (auto next = ours.try_acquire_any()) {
    EXPECT_FALSE(is_free(theirs.stripe(next->index)));
    ASSERT_TRUE(taken.emplace(next->index, std::move(next->lease)).second);
  }
  EXPECT_EQ(taken.size(), ours.size());
  taken.erase(2);
  EXPECT_EQ(theirs.try_acquire_any().value_or(stripe_lease{}).index, 2);
}

}  // namespace
}  // namespace redlatch::test
