// Re-entry, for the kinds that allow it.

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

struct reentry : with_each_kind {};
INSTANTIATE_TEST_SUITE_P(, reentry, testing::Values(kind::recursive, kind::redisson, kind::reader),
                         testing::PrintToStringParamName());

TEST_P(reentry, costs_no_request_and_the_last_unlock_releases) {
  const lock_ptr lock = alice.make(GetParam(), "job");
  const lock_ptr twin = alice.make(GetParam(), "job");
  lock->lock();
  redis.reset_calls();
  lock->lock();
  EXPECT_TRUE(twin->try_lock());
  EXPECT_TRUE(lock->try_lock_for(1s));
  lock->unlock();
  twin->unlock();
  lock->unlock();
  EXPECT_EQ(redis.total_calls(), 0);
  EXPECT_TRUE(twin->held_by_this_thread());
  EXPECT_FALSE(is_free(*rival));
  lock->unlock();
  EXPECT_TRUE(is_free(*rival));
}

TEST_P(reentry, is_only_for_the_holding_thread) {
  const lock_ptr lock = alice.make(GetParam(), "job");
  const lock_ptr other = alice.make(rival_of(GetParam()), "job");
  lock->lock();
  EXPECT_FALSE(in_background([&] { return other->try_lock(); }).get());
  lock->unlock();
}

TEST_P(reentry, into_a_lost_hold_is_an_error_until_it_is_unlocked) {
  const lock_ptr lock = alice.make(GetParam(), "job", {.ttl = short_ttl});
  lock->lock();
  redis.call({"DEL", key});
  ASSERT_TRUE(eventually([&] { return !lock->held_by_this_thread(); }));
  EXPECT_TRUE(fails_with(errc::lease_lost, [&] { lock->lock(); }));
  EXPECT_TRUE(fails_with(errc::lease_lost, [&] { return lock->try_lock(); }));
  lock->unlock();
  EXPECT_TRUE(lock->try_lock());
  lock->unlock();
}

TEST_P(reentry, a_thread_that_ends_while_holding_frees_the_lock_and_no_later_one_inherits_it) {
  const lock_ptr lock = alice.make(GetParam(), "job", {.ttl = short_ttl});
  std::thread{[&] {
    lock->lock();
    lock->lock();
  }}.join();
  const stopwatch watch;
  // The next thread is likely to get the same id.
  std::thread{[&] { EXPECT_FALSE(lock->held_by_this_thread()); }}.join();
  EXPECT_TRUE(take(*rival).valid());
  EXPECT_LT(watch.elapsed_ms(), ms(short_ttl + slack));
  EXPECT_EQ(alice.stats().misuses, 1);
}

TEST_P(reentry, a_thread_that_is_ending_does_not_inherit_the_hold_of_an_earlier_one) {
  const lock_ptr lock = alice.make(GetParam(), "job");
  std::thread{[&] { lock->lock(); }}.join();
  bool held = true;
  std::thread{[&] {
    const auto look = [&](void* /*unused*/) { held = lock->held_by_this_thread(); };
    // It is made before this thread's first call, and so ends after what that call makes.
    const thread_local std::shared_ptr<void> at_the_end{nullptr, look};
    EXPECT_FALSE(lock->held_by_this_thread());
  }}.join();
  EXPECT_FALSE(held);
}

struct recursive_rules : in_each_setting {};
REDLATCH_FOR_EACH_SETTING(recursive_rules);

TEST_P(recursive_rules, a_level_outlives_its_object_and_a_new_object_at_that_address) {
  auto lock = alice.open<recursive_mutex>("job");
  lock.lock();
  alice.open<recursive_mutex>("job").lock();
  static_cast<void>(alice.open<mutex>("job"));
  EXPECT_FALSE(alice.open<recursive_mutex>("job", {.reentrant = false}).try_lock());
  lock.unlock();
  EXPECT_TRUE(lock.held_by_this_thread());
  lock.unlock();
  EXPECT_FALSE(lock.held_by_this_thread());
}

TEST_P(recursive_rules, nested_leases_are_one_hold) {
  auto lock = alice.open<recursive_mutex>("job");
  auto rival = bob.open<mutex>("job");
  lease outer = lock.acquire();
  lease inner = take(lock);
  EXPECT_EQ(inner.token(), outer.token());
  EXPECT_EQ(inner.fence(), outer.fence());
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return inner.detach(); }));
  EXPECT_EQ(outer.release(), release_result::released);
  EXPECT_FALSE(is_free(rival));
  EXPECT_EQ(inner.release(), release_result::released);
  EXPECT_TRUE(is_free(rival));
}

}  // namespace
}  // namespace redlatch::test
