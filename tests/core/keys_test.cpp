#include <algorithm>
#include <map>
#include <set>

#include <redlatch/detail/api/stripe.hpp>
#include <redlatch/detail/lock/option_checks.hpp>
#include <redlatch/detail/store/keys.hpp>

#include "property.hpp"
#include "support/server.hpp"

namespace redlatch::detail {
namespace {

using namespace std::string_view_literals;
using keys = test::property;

constexpr auto awkward = "{}{}ab:# \0\xc3\xa9*?[]\\"sv;

TEST_F(keys, slots_are_the_servers) {
  const test::server node{{.mode = test::server_mode::cluster}};
  for (int round = 0; round < 2000; ++round) {
    const std::string key = text(awkward, round % 2 == 0 ? 8 : 40);
    ASSERT_EQ(hash_slot(key), node.call({"CLUSTER", "KEYSLOT", key}).integer) << in_quotes(key);
  }
}

TEST_F(keys, a_companion_starts_with_its_key_and_shares_its_slot) {
  for (int round = 0; round < 50'000; ++round) {
    const std::string key = text(awkward, 12);
    const std::string name = companion(key, "queue");
    ASSERT_TRUE(name.starts_with(key + "#redlatch:queue:")) << in_quotes(name);
    ASSERT_EQ(hash_slot(name), hash_slot(key)) << in_quotes(key);
  }
}

TEST_F(keys, a_companion_has_the_smallest_digits_that_work) {
  for (int round = 0; round < 8; ++round) {
    const std::string key = text(awkward, 12);
    const std::string name = companion(key, "fence");
    std::string tried = name;
    for (unsigned digits = 0; digits < 01000000; ++digits) {
      for (unsigned place = 0; place < 6; ++place) {
        tried[tried.size() - 1 - place] = static_cast<char>('0' + ((digits >> (3 * place)) % 8));
      }
      if (hash_slot(tried) == hash_slot(key)) {
        break;
      }
    }
    EXPECT_EQ(name, tried);
  }
}

TEST_F(keys, no_two_names_share_a_key) {
  std::map<std::string, std::string> name_of;
  for (int round = 0; round < 20'000; ++round) {
    const std::string name = text("{}a:", 6);
    const std::string key = checked_key("p:", name);
    for (const std::string& each :
         {key, companion(key, "queue"), companion(key, "waiters"), companion(key, "fence")}) {
      ASSERT_EQ(name_of.try_emplace(each, name).first->second, name);
    }
  }
}

TEST_F(keys, a_companion_is_refused_as_a_name) {
  EXPECT_THROW(checked_key("", companion("a", "queue")), error);
  EXPECT_THROW(checked_key("a#red", "latch:queue"), error);
}

TEST_F(keys, a_prefix_pattern_matches_only_its_prefix) {
  const test::server redis;
  std::set<std::string> all;
  for (int round = 0; round < 300; ++round) {
    redis.call({"SET", *all.insert(text(R"(a*?[]\^-)", 4)).first, "1"});
  }
  for (int round = 0; round < 100; ++round) {
    const std::string prefix = text(R"(a*?[]\^-)", 2);
    std::vector<std::string> expected;
    std::ranges::copy_if(all, std::back_inserter(expected),
                         [&](const std::string& key) { return key.starts_with(prefix); });
    ASSERT_EQ(redis.keys(prefix_pattern(prefix)), expected) << prefix;
  }
}

TEST_F(keys, stripes_come_from_the_published_hash) {
  // FNV-1a of "a" is af63dc4c8601ec8c, and of "foobar" 85944171f73967e8.
  EXPECT_EQ(stripe_index("a", 1000), (0xaf63dc4c8601ec8cU ^ 0xaf63dc4cU) % 1000);
  EXPECT_EQ(stripe_index("foobar", 1000), (0x85944171f73967e8U ^ 0x85944171U) % 1000);
  EXPECT_EQ(stripe_name("stock", 7), "stock#stripe:7");
}

TEST_F(keys, stripes_share_similar_keys_evenly) {
  std::vector<int> counts(16);
  for (int sku = 0; sku < 16'000; ++sku) {
    ++counts[stripe_index("sku-" + std::to_string(sku * 16), counts.size())];
  }
  EXPECT_GT(std::ranges::min(counts), 800);
  EXPECT_LT(std::ranges::max(counts), 1200);
}

}  // namespace
}  // namespace redlatch::detail
