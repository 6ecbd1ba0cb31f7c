// All of several names, or none. On Cluster the names here are in different slots.

#include <redlatch/client.hpp>

#include "locks/harness/fixtures.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {
namespace {

struct multi_rules : in_each_setting {
  multi_mutex all = alice.open_multi({"c", "a", "b", "a"});
  std::array<mutex, 3> singles{bob.open<mutex>("a"), bob.open<mutex>("b"), bob.open<mutex>("c")};
};
REDLATCH_FOR_EACH_SETTING(multi_rules);

TEST(multi_names, may_have_a_second_pair_of_braces) {
  const server redis;
  const client owner{redis.url()};
  const auto keys_of = [&](multi_mutex lock) {
    const lease held = lock.acquire();
    words keys = redis.keys();
    std::ranges::sort(keys);
    return keys;
  };
  const char* const text = "ab";
  EXPECT_EQ(keys_of({owner, {{"a", "b"}}}), (words{"a", "b"}));
  EXPECT_EQ(keys_of({owner, {{text, text + 1}, {text, 2}}}), (words{"a", "ab"}));
  EXPECT_THROW(keys_of({owner, {}}), error);
}

TEST_P(multi_rules, holds_every_name) {
  lease held = all.acquire();
  EXPECT_EQ(all.name(), "a");
  EXPECT_TRUE(std::ranges::none_of(singles, is_free<mutex>));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_TRUE(std::ranges::all_of(singles, is_free<mutex>));
}

TEST_P(multi_rules, takes_nothing_while_any_name_is_busy) {
  for (mutex& busy : singles) {
    const lease held = take(busy);
    EXPECT_FALSE(is_free(all));
    EXPECT_FALSE(once_answered([&] { return all.try_acquire_for(20ms); }));
    for (const mutex& other : singles) {
      EXPECT_TRUE(&other == &busy || place.loses_key(std::string{other.name()}));
    }
  }
}

TEST_P(multi_rules, leaves_the_other_names_to_others_while_it_waits) {
  lease held = singles[2].acquire();
  auto waiter = take_in_background(all);
  ASSERT_TRUE(queue_reaches(1, bob, "c"));
  EXPECT_TRUE(take(singles[0]).valid());
  held.release();
  EXPECT_TRUE(waiter.get().valid());
}

TEST_P(multi_rules, overlapping_sets_in_any_order_never_deadlock) {
  const std::vector<words> sets{{"0", "1"}, {"2", "1"}, {"2", "0"}, {"1", "0", "2"}};
  constexpr int rounds = 10;
  std::array<int, 3> counters{};
  on_threads(sets.size(), [&](std::size_t index) {
    auto lock = (index % 2 == 0 ? alice : bob).open_multi(sets[index]);
    for (int round = 0; round < rounds; ++round) {
      const lease held = take(lock);
      ASSERT_TRUE(held.valid());
      for (const std::string& name : sets[index]) {
        int& counter = counters.at(std::stoul(name));
        const int seen = counter;
        std::this_thread::sleep_for(200us);
        counter = seen + 1;
      }
    }
  });
  EXPECT_EQ(counters, (std::array{3 * rounds, 3 * rounds, 3 * rounds}));
}

TEST_P(multi_rules, losing_one_name_loses_the_lease_and_its_release_frees_the_rest) {
  lease held = all.acquire();
  place.delete_key("b");
  EXPECT_FALSE(held.verify());
  EXPECT_EQ(held.release(), release_result::lost);
  EXPECT_TRUE(place.loses_key("a"));
  EXPECT_TRUE(place.loses_key("c"));
}

TEST_P(multi_rules, its_fence_lies_between_those_of_each_name) {
  for (mutex& single : singles) {
    const std::uint64_t earlier = single.acquire().fence();
    const std::uint64_t own = all.acquire().fence();
    EXPECT_GT(own, earlier);
    EXPECT_GT(single.acquire().fence(), own);
  }
}

TEST_P(multi_rules, works_at_the_limit_of_names) {
  words names;
  for (std::size_t index = 0; index < max_names; ++index) {
    names.push_back("{one slot}" + std::to_string(index));
  }
  const test_client patient{place.url(), {.io_timeout = patience}};
  auto lock = patient.open_multi(names);
  lease held = take(lock);
  EXPECT_TRUE(held.verify());
  EXPECT_FALSE(is_free(*bob.make(kind::mutex, names.back())));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_TRUE(eventually([&] { return place.servers().keys(place.prefix() + "*").empty(); }));
}

TEST(multi_outage, ends_a_long_wait_when_a_later_name_is_out_of_reach) {
  deployment shards{{.shape = topology::cluster, .failure_timeout = 1min}};
  ASSERT_NE(&shards.master_of("a"), &shards.master_of("b"));
  const test_client bob{shards.url()};
  auto first = bob.open<mutex>("a");
  auto second = bob.open<mutex>("b");
  auto both = test_client{shards.url("outage_timeout=1s")}.open_multi({"a", "b"});
  lease held = first.acquire();
  auto waiter = take_in_background(both, 3 * patience);
  held = outlast_the_hasty_passes(std::move(held), first, second, bob);
  shards.master_of("b").kill();
  EXPECT_FALSE(still_waits(waiter, patience));
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return waiter.get(); }));
}

using multi_format = on_one_server;

TEST_F(multi_format, names_on_one_server_are_taken_in_one_step) {
  const proxy wire{redis.port()};
  auto lock = test_client{wire.url()}.open_multi({"a", "b", "c"});
  ASSERT_TRUE(is_free(lock));
  const long long before = wire.requests();
  const lease held = lock.acquire();
  EXPECT_EQ(wire.requests() - before, 1);
  EXPECT_EQ(redis.call({"MGET", "a", "b", "c"}).texts(), words(3, held.token()));
}

}  // namespace
}  // namespace redlatch::test
