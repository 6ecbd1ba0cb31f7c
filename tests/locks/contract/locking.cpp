// The standard's calls, whose hold belongs to a thread.

#include "locks/contract/contract.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {
namespace {

struct locking : contract {};
REDLATCH_FOR_EACH_PAIRING(locking, is_lockable);

TEST_P(locking, belongs_to_the_calling_thread) {
  EXPECT_FALSE(lock->held_by_this_thread());
  lock->lock();
  EXPECT_TRUE(lock->held_by_this_thread());
  in_background([&] {
    EXPECT_FALSE(lock->held_by_this_thread());
    lock->unlock();
  }).get();
  EXPECT_EQ(alice->stats().misuses, 1);
  EXPECT_FALSE(rival->try_lock());

  lock->unlock();
  EXPECT_FALSE(lock->held_by_this_thread());
  EXPECT_TRUE(is_free(*rival));
}

TEST_P(locking, timed_tries_fail_only_while_it_is_busy) {
  using wall = std::chrono::system_clock;
  lease held = rival->acquire();
  const stopwatch watch;
  EXPECT_FALSE(lock->try_lock());
  EXPECT_FALSE(once_answered([&] { return lock->try_lock_for(30ms); }));
  EXPECT_FALSE(once_answered([&] { return lock->try_lock_until(wall::now() + 30ms); }));
  EXPECT_FALSE(lock->try_lock_until(wall::time_point::min()));
  EXPECT_GE(watch.elapsed_ms(), 59);

  auto waiter = in_background([&] {
    const bool locked = lock->try_lock_until(wall::time_point::max());
    lock->unlock();
    return locked;
  });
  EXPECT_TRUE(still_waits(waiter));
  held.release();
  EXPECT_TRUE(waiter.get());
  EXPECT_TRUE(lock->try_lock_for(milliseconds::max()));
  lock->unlock();
}

TEST_P(locking, an_unlock_after_a_loss_spares_the_next_thread_on_the_same_object) {
  lock->lock();
  delete_keys();
  std::promise<void> first_unlocked;
  std::promise<bool> second_locked;
  auto second = in_background([&] {
    second_locked.set_value(lock->try_lock_for(patience));
    first_unlocked.get_future().wait();
    EXPECT_TRUE(lock->held_by_this_thread());
    EXPECT_FALSE(is_free(*rival));
    lock->unlock();
  });
  EXPECT_TRUE(second_locked.get_future().get());
  lock->unlock();
  EXPECT_EQ(alice->stats().lost_leases, 1);
  first_unlocked.set_value();
  second.get();
  EXPECT_EQ(alice->stats().lost_leases, 1);
  EXPECT_TRUE(is_free(*rival));
}

}  // namespace
}  // namespace redlatch::test
