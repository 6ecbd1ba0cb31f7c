// Bad names and options, and objects that are empty.

#include <limits>

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

struct arguments : with_each_kind {
  [[nodiscard]] testing::AssertionResult refuses(const std::string& name,
                                                 const lock_options& options,
                                                 const std::string& text) const {
    return fails_with(
        errc::invalid_argument, [&] { return alice.make(GetParam(), name, options); }, text);
  }
};
REDLATCH_FOR_EACH_KIND(arguments);

TEST_P(arguments, bad_ones_are_refused_by_name_before_any_io) {
  const std::string connections = redis.info("total_connections_received");
  EXPECT_TRUE(refuses("", {}, "name"));
  EXPECT_TRUE(refuses(std::string(max_name_size + 1, 'x'), {}, "1024"));
  EXPECT_TRUE(refuses("job#redlatch:queue:000000", {}, "#redlatch:"));
  for (const milliseconds ttl :
       {milliseconds::min(), -1ms, 0ms, min_ttl - 1ms, max_ttl + 1ms, milliseconds::max()}) {
    EXPECT_TRUE(refuses("job", {.ttl = ttl}, "ttl")) << ttl.count();
  }
  EXPECT_TRUE(refuses("job", {.max_hold = 0ms}, "max_hold"));
  EXPECT_TRUE(refuses("job", {.min_hold = -1ms}, "min_hold"));
  EXPECT_TRUE(refuses("job", {.min_hold = milliseconds::max()}, "min_hold"));
  EXPECT_TRUE(refuses("job", {.retry = {.min_delay = 0ms}}, "min_delay"));
  EXPECT_NE(alice.make(GetParam(), "job", {.ttl = min_ttl}), nullptr);
  EXPECT_EQ(redis.info("total_connections_received"), connections);
}

TEST_P(arguments, the_longest_name_and_ttl_work) {
  // Leaves room for what a stripe or a second name adds.
  const bool derived = GetParam() == kind::stripe || GetParam() == kind::multi;
  const std::string name(max_name_size - (derived ? 9 : 0), 'x');
  const lock_ptr lock = alice.make(GetParam(), name, {.ttl = max_ttl});
  lease held = lock->acquire();
  EXPECT_TRUE(held.extend(max_ttl));
  EXPECT_GT(ms(held.remaining()), ms(max_ttl * 9 / 10));
  EXPECT_GT(redis.call({"PTTL", lock->name()}).integer, ms(max_ttl - 1min));
  EXPECT_EQ(held.release(), release_result::released);
}

using bad_calls = on_one_server;

TEST_F(bad_calls, counts_out_of_range_are_refused) {
  for (const std::int64_t count : {std::int64_t{0}, std::int64_t{-1}, std::int64_t{max_permits} + 1,
                                   std::numeric_limits<std::int64_t>::max()}) {
    EXPECT_TRUE(fails_with(
        errc::invalid_argument, [&] { return alice.open_semaphore("job", count); }, "permits"));
    EXPECT_TRUE(fails_with(
        errc::invalid_argument, [&] { return alice.open_striped("job", count); }, "stripes"));
  }
  EXPECT_TRUE(fails_with(errc::invalid_argument,
                         [&] { return alice.open_striped("job", 2).stripe(2).name().size(); }));
  for (const words& names : {words{}, words{"a", ""}, words(max_names + 1, "a")}) {
    EXPECT_TRUE(
        fails_with(errc::invalid_argument, [&] { return alice.open_multi(names); }, "name"));
  }
}

TEST_F(bad_calls, a_bad_extension_leaves_the_hold_as_it_was) {
  const lease held = alice.open<mutex>("job").acquire();
  for (const milliseconds ttl : {0ms, -1ms, min_ttl - 1ms, milliseconds::max()}) {
    EXPECT_TRUE(fails_with(errc::invalid_argument, [&] { return held.extend(ttl); }, "ttl"));
  }
  EXPECT_TRUE(held.verify());
}

TEST_F(bad_calls, an_empty_token_cannot_be_adopted) {
  EXPECT_TRUE(
      fails_with(errc::invalid_argument, [&] { return alice.open<mutex>("job").adopt(""); }));
}

TEST_F(bad_calls, a_released_lease_is_empty) {
  lease held = alice.open<mutex>("job").acquire();
  ASSERT_EQ(held.release(), release_result::released);
  EXPECT_EQ(ms(held.remaining()), 0);
  EXPECT_EQ(held.token(), "");
  EXPECT_TRUE(held.stop_token().stop_requested());
  EXPECT_FALSE(held.verify());
  EXPECT_FALSE(held.extend(1s));
  EXPECT_TRUE(fails_with(errc::lease_lost, [&] { return held.fence(); }));
  EXPECT_TRUE(fails_with(errc::lease_lost, [&] { return held.detach(); }));
  EXPECT_EQ(held.release(), release_result::lost);
}

TEST_F(bad_calls, assigning_to_a_lease_releases_what_it_held) {
  lease held = alice.open<mutex>("a").acquire();
  held = alice.open<mutex>("b").acquire();
  EXPECT_EQ(redis.keys(), words{"b"});
}

TEST_F(bad_calls, destroying_a_locked_mutex_releases_it_and_is_reported) {
  alice.open<mutex>("job").lock();
  EXPECT_FALSE(has_key("job"));
  EXPECT_EQ(alice.stats().misuses, 1);
}

}  // namespace
}  // namespace redlatch::test
