// redlatch::scoped_lock.

#include <redlatch/scoped_lock.hpp>

#include "locks/harness/fixtures.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {
namespace {

using own_guard = on_one_server;

TEST_F(own_guard, holds_for_its_scope_with_a_fence) {
  auto lock = alice.open<mutex>("job");
  const std::uint64_t earlier = lock.acquire().fence();
  std::stop_token lost;
  {
    const scoped_lock guard{lock};
    lost = guard.stop_token();
    EXPECT_TRUE(guard.valid());
    EXPECT_TRUE(lock.held_by_this_thread());
    EXPECT_GT(guard.fence(), earlier);
    EXPECT_TRUE(has_key("job"));
    EXPECT_TRUE(fails_with(errc::would_deadlock, [&] { return scoped_lock{lock}.valid(); }));
  }
  EXPECT_FALSE(has_key("job"));
  EXPECT_FALSE(lock.held_by_this_thread());
  EXPECT_FALSE(lost.stop_requested());
}

TEST_F(own_guard, throws_at_its_timeout_and_keeps_none_of_its_locks) {
  auto idle = alice.open<mutex>("a", {.min_hold = 1h});
  auto busy = alice.open<mutex>("the busy one");
  const lease held = bob.open<mutex>("the busy one").acquire();
  const stopwatch watch;
  const auto take_one = [&] { return scoped_lock{busy, 100ms}.valid(); };
  const auto take_both = [&] { return scoped_lock{100ms, idle, busy}.valid(); };
  EXPECT_TRUE(fails_with(errc::timed_out, [&] { return once_answered(take_one); }));
  EXPECT_TRUE(
      fails_with(errc::timed_out, [&] { return once_answered(take_both); }, "the busy one"));
  EXPECT_GE(watch.elapsed_ms(), 200);
  EXPECT_TRUE(loses_key("a"));
}

TEST_F(own_guard, keeps_its_deadline_and_rides_out_an_outage_of_a_later_lock) {
  server other;
  const test_client carol{other.url("io_timeout=1h")};
  auto first = alice.open<mutex>("a");
  auto later = carol.open<mutex>("b");
  later.acquire().release();

  other.freeze();
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return scoped_lock{1s, first, later}.valid(); }));
  EXPECT_TRUE(loses_key("a"));

  other.kill();
  const auto attempts = carol.stats().attempts;
  const std::jthread mender{[&] {
    EXPECT_TRUE(eventually([&] { return carol.stats().attempts > attempts + 1; }));
    EXPECT_TRUE(loses_key("a"));
    other.restart();
  }};
  EXPECT_TRUE((scoped_lock{first, later}.valid()));
}

TEST_F(own_guard, keeps_its_deadline_when_what_it_has_taken_cannot_be_released) {
  proxy wire{redis.port()};
  const test_client distant{wire.url("io_timeout=1m")};
  auto first = distant.open<mutex>("first");
  auto later = distant.open<mutex>("later");
  ASSERT_TRUE(is_free(first));
  wire.drop_reply_to("later");
  const stopwatch watch;
  EXPECT_TRUE(
      fails_with(errc::unavailable, [&] { return scoped_lock{1ns, first, later}.valid(); }));
  EXPECT_LT(watch.elapsed_ms(), ms(500ms + slack));
}

TEST_F(own_guard, starts_again_if_a_hold_ends_while_it_waits_for_another) {
  auto brief = alice.open<mutex>("a", {.ttl = short_ttl, .auto_renew = false});
  auto later = alice.open<mutex>("b");
  auto rival_a = bob.open<mutex>("a");
  auto rival_b = bob.open<mutex>("b");
  lease held = rival_a.acquire();
  auto waiter = in_background([&] { return scoped_lock{3 * patience, brief, later}.valid(); });
  held = outlast_the_hasty_passes(std::move(held), rival_a, rival_b, bob);
  EXPECT_TRUE(eventually([&] { return alice.stats().lost_leases > 0; }));
  held.release();
  EXPECT_TRUE(waiter.get());
}

TEST_F(own_guard, with_a_deadline_gives_a_slow_server_more_time_in_the_next_pass) {
  proxy wire{redis.port()};
  auto near = alice.open<mutex>("a");
  auto slow = test_client{wire.url("io_timeout=20s")}.open<mutex>("b");
  auto also_slow = test_client{wire.url("io_timeout=20s")}.open<mutex>("c");
  ASSERT_TRUE(is_free(slow) && is_free(also_slow));
  wire.delay_replies(300ms);
  EXPECT_TRUE((scoped_lock{patience, near, slow, also_slow}.valid()));
}

TEST_F(own_guard, takes_a_lock_last_if_its_lease_is_too_short_for_the_others) {
  proxy wire{redis.port()};
  const test_client distant{wire.url("io_timeout=20s")};
  auto brief = alice.open<mutex>("a", {.ttl = 300ms, .auto_renew = false});
  auto second = distant.open<mutex>("b");
  auto third = distant.open<mutex>("c");
  auto fourth = distant.open<mutex>("d");
  ASSERT_TRUE(is_free(second));
  wire.delay_replies(160ms);
  const scoped_lock guard{patience, brief, second, third, fourth};
  EXPECT_TRUE(has_key("b") && has_key("c") && has_key("d"));
}

TEST_F(own_guard, keeps_both_permits_of_a_semaphore_when_it_takes_one_last) {
  proxy wire{redis.port()};
  auto brief = alice.open_semaphore("a", 2, {.ttl = 500ms, .auto_renew = false});
  auto slow = test_client{wire.url("io_timeout=20s")}.open<mutex>("b");
  ASSERT_TRUE(is_free(slow));
  wire.delay_replies(600ms);
  std::size_t permits = 0;
  // The count means something only if the permits have outlasted its reading.
  ASSERT_TRUE(eventually([&] {
    const scoped_lock guard{brief, brief, slow};
    permits = bob.inspect("a").owners.size();
    return guard.valid();
  }));
  EXPECT_EQ(permits, 2);
}

TEST_F(own_guard, refuses_locks_that_would_wait_for_each_other) {
  auto left = alice.open_multi({"a", "b"});
  auto right = alice.open_multi({"b", "c"});
  auto plain = alice.open<mutex>("c");
  auto recursive = alice.open<recursive_mutex>("c");
  EXPECT_TRUE(fails_with(
      errc::would_deadlock, [&] { return scoped_lock{1s, left, right}.valid(); }, "\"b\""));
  EXPECT_TRUE(
      fails_with(errc::would_deadlock, [&] { return scoped_lock{1s, plain, recursive}.valid(); }));
  EXPECT_TRUE((scoped_lock{left, plain}.valid()));
}

TEST_F(own_guard, takes_a_writer_and_a_permit_and_has_no_fence_for_several) {
  auto table = alice.open<shared_mutex>("a");
  auto pool = alice.open_semaphore("b", 2);
  const scoped_lock guard{table, pool};
  EXPECT_EQ(bob.inspect("a").kind, lock_kind::write);
  EXPECT_EQ(bob.inspect("b").owners.size(), 1);
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return guard.fence(); }, "multi_mutex"));
}

TEST_F(own_guard, takes_a_mutex_that_is_given_twice_once) {
  auto stripes = alice.open_striped("stock", 1);
  EXPECT_TRUE(scoped_lock(patience, stripes.for_key("a"), stripes.for_key("b")).valid());
  EXPECT_EQ(alice.stats().successes, 1);
}

TEST_F(own_guard, hears_of_the_loss_of_any_of_its_locks) {
  auto first = alice.open<mutex>("a", {.ttl = short_ttl});
  auto second = alice.open<mutex>("b", {.ttl = short_ttl});
  for (const char* name : {"a", "b"}) {
    const scoped_lock guard{first, second};
    const auto lost = guard.stop_token();
    EXPECT_FALSE(lost.stop_requested());
    redis.call({"DEL", name});
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
    EXPECT_FALSE(guard.valid());
  }
  EXPECT_EQ(redis.keys(), words{});
}

TEST_F(own_guard, in_opposite_orders_makes_progress) {
  EXPECT_TRUE(takes_turns_in_opposite_orders([](mutex& first, mutex& second, auto work) {
    const scoped_lock guard{patience, first, second};
    work();
  }));
}

}  // namespace
}  // namespace redlatch::test
