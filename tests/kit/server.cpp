// The calls of `redlatch::testing::server`.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <limits>
#include <optional>

#include <redlatch/testing.hpp>

#include "locks/harness/checks.hpp"
#include "locks/harness/erasure.hpp"

namespace redlatch::test {
namespace {

struct test_kit : ::testing::Test {
  /// Starts a wait that needs no thread. `result` gets its end.
  template <class Lock>
  void wait_for(Lock& lock, milliseconds timeout) {
    lock.async_try_acquire_for(timeout).start(
        [this](const std::exception_ptr& error, std::optional<lease> got) {
          failed = error != nullptr;
          result = or_empty(std::move(got));
          ended = true;
        });
  }

  redlatch::testing::server redis;
  client alice = redis.client({.key_prefix = "app:"});
  client bob = redis.client({.key_prefix = "app:"});
  mutex mine{alice, "job"};
  mutex rival{bob, "job"};
  std::atomic<bool> ended = false;
  bool failed = false;
  lease result;
};

TEST_F(test_kit, lose_has_told_a_holder_of_any_kind_when_it_returns) {
  for (const kind of : every_kind) {
    SCOPED_TRACE(of);
    const lock_ptr lock = make_lock(alice, of, "job", {});
    lease held = lock->acquire();
    const lease bystander = make_lock(alice, of, "other", {})->acquire();
    bool called = false;
    const std::stop_callback on_loss{held.stop_token(), [&] { called = true; }};

    EXPECT_TRUE(redis.lose(lock->name()));
    EXPECT_TRUE(called);
    EXPECT_FALSE(held.valid());
    EXPECT_TRUE(bystander.verify());
    EXPECT_EQ(held.release(), release_result::lost);
    EXPECT_TRUE(is_free(*make_lock(bob, rival_of(of), "job", {})));
    EXPECT_FALSE(redis.lose(lock->name()));
  }
}

TEST_F(test_kit, lose_tells_every_reader_and_lets_the_next_waiter_in) {
  const lease first = shared_mutex{alice, "cache"}.acquire_shared();
  const lease second = shared_mutex{bob, "cache"}.acquire_shared();
  shared_mutex writer{bob, "cache"};
  wait_for(writer, 1h);
  redis.lose("cache");
  EXPECT_FALSE(first.valid());
  EXPECT_FALSE(second.valid());
  ASSERT_TRUE(ended);
  EXPECT_TRUE(result.verify());
}

TEST_F(test_kit, lose_leaves_data_that_has_the_name_under_the_prefix_of_another_client) {
  const client plain = redis.client();
  redis.call({"SET", "job", "data"});
  const lease held = mine.acquire();
  EXPECT_TRUE(redis.lose("job"));
  EXPECT_FALSE(held.valid());
  EXPECT_EQ(redis.call({"GET", "job"}).text, "data");
}

TEST_F(test_kit, lose_works_while_it_is_down_and_without_scripts) {
  const lease held = mutex{redis.client({.scripting = false}), "plain"}.acquire();
  redis.set_down(true);
  EXPECT_TRUE(redis.lose("plain"));
  EXPECT_TRUE(held.stop_token().stop_requested());
}

TEST_F(test_kit, a_stop_callback_that_blocks_does_not_hang_it) {
  const lease held = mine.acquire();
  std::promise<void> go_on;
  const std::stop_callback on_loss{held.stop_token(), [&] { go_on.get_future().wait(); }};
  redis.lose("job");
  EXPECT_TRUE(held.stop_token().stop_requested());
  go_on.set_value();
}

TEST_F(test_kit, advance_renews_holds_and_ends_fixed_leases) {
  const lease renewed = mine.acquire();
  const lease fixed = mutex{alice, "fixed", {.ttl = 10min, .auto_renew = false}}.acquire();
  const auto fixed_ends = fixed.stop_token();
  redis.advance(9min);
  EXPECT_FALSE(fixed_ends.stop_requested());
  redis.advance(1min);
  EXPECT_TRUE(fixed_ends.stop_requested());
  redis.advance(50min + 5s);
  EXPECT_EQ(redis.call({"EXISTS", "app:fixed"}).integer, 0);
  EXPECT_TRUE(renewed.valid());
  EXPECT_FALSE(is_free(rival));
  EXPECT_GE(alice.stats().renewals, 360);
}

TEST_F(test_kit, advance_ends_waits_at_their_deadlines) {
  const lease held = mine.acquire();
  wait_for(rival, 2min);
  auto blocked = in_background([&] { return rival.try_lock_for(2min); });
  ASSERT_TRUE(eventually([&] { return alice.inspect("job").waiters == 2; }));
  redis.advance(1min);
  EXPECT_FALSE(ended);
  redis.advance(1min);
  ASSERT_TRUE(ended);
  EXPECT_FALSE(failed || result.valid());
  ASSERT_FALSE(still_waits(blocked, patience));
  EXPECT_FALSE(blocked.get());
}

TEST_F(test_kit, a_short_outage_loses_nothing_and_a_long_one_frees_the_lock) {
  const lease held = mine.acquire();
  const auto lost = held.stop_token();
  redis.set_down(true);
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return rival.try_acquire(); }, "it is down"));
  redis.advance(15s);
  redis.set_down(false);
  redis.advance(1min);
  EXPECT_FALSE(lost.stop_requested());

  redis.set_down(true);
  redis.advance(31s);
  EXPECT_TRUE(lost.stop_requested());
  redis.set_down(false);
  EXPECT_TRUE(is_free(rival));
}

TEST_F(test_kit, a_wait_rides_out_an_outage) {
  lease held = mine.acquire();
  wait_for(rival, 1h);
  redis.advance(1s);
  redis.set_down(true);
  EXPECT_EQ(held.release(), release_result::unconfirmed);
  redis.advance(5s);
  EXPECT_FALSE(ended);
  redis.set_down(false);
  redis.advance(1s);
  ASSERT_TRUE(ended);
  EXPECT_TRUE(result.valid());
}

TEST_F(test_kit, events_have_been_delivered_when_a_call_returns) {
  std::vector<event_type> seen;
  const client watched = redis.client(
      {.min_replicas = 2, .on_event = [&](const event& each) { seen.push_back(each.type); }});
  const lease held = mutex{watched, "job"}.acquire();
  redis.lose("job");
  redis.set_down(true);
  EXPECT_THAT(seen, ::testing::UnorderedElementsAre(event_type::connected, event_type::acquired,
                                                    event_type::lost, event_type::disconnected));
}

TEST_F(test_kit, keys_of_the_test_expire_by_the_same_clock) {
  EXPECT_EQ(redis.call({"SET", "stock", "3", "EX", "3600"}).text, "OK");
  redis.advance(59min);
  EXPECT_EQ(redis.call({"DECR", "stock"}).integer, 2);
  redis.advance(61s);
  EXPECT_EQ(redis.call({"GET", "stock"}).type, reply_type::nil);
}

TEST_F(test_kit, servers_are_independent_and_their_clients_outlive_them) {
  const lease held = mine.acquire();
  const client other = redlatch::testing::server{}.client({.key_prefix = "app:"});
  EXPECT_TRUE(mutex(other, "job").acquire().verify());
}

TEST_F(test_kit, refuses_bad_input_and_names_the_cause) {
  const reply unknown = redis.call({"SADD", "set", "member"});
  EXPECT_EQ(unknown.type, reply_type::error);
  EXPECT_THAT(unknown.text, ::testing::HasSubstr("'SADD': redlatch's in-memory server knows only"));
  EXPECT_EQ(redis.call({}).type, reply_type::error);
  EXPECT_TRUE(fails_with(errc::invalid_argument, [&] { return redis.lose(""); }, "empty"));
  EXPECT_TRUE(fails_with(
      errc::invalid_argument, [&] { return redis.client({.io_timeout = 0ms}); }, "io_timeout"));
  for (const double seconds : {-1.0, 4e9, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_TRUE(fails_with(
        errc::invalid_argument, [&] { redis.advance(std::chrono::duration<double>{seconds}); },
        "century"));
  }
}

}  // namespace
}  // namespace redlatch::test
