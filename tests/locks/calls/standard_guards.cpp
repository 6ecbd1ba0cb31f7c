// The standard library's guards and waits, over our locks.

#include <condition_variable>
#include <mutex>
#include <shared_mutex>

#include "locks/harness/fixtures.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {
namespace {

using standard_guards = on_one_server;

TEST_F(standard_guards, scoped_lock_holds_two_kinds_for_its_scope) {
  auto first = alice.open<mutex>("a");
  auto second = alice.open<shared_mutex>("b");
  {
    const std::scoped_lock guard{first, second};
    EXPECT_TRUE(first.held_by_this_thread() && second.held_by_this_thread());
    EXPECT_EQ(redis.keys(), (words{"a", "b"}));
  }
  EXPECT_EQ(redis.keys(), words{});
}

TEST_F(standard_guards, scoped_lock_leaves_the_free_lock_alone_while_it_waits_for_the_other) {
  auto first = alice.open<mutex>("a");
  auto second = alice.open<mutex>("b");
  lease held = bob.open<mutex>("b").acquire();
  auto waiter = in_background([&] { const std::scoped_lock guard{first, second}; });
  EXPECT_TRUE(queue_reaches(1, bob, "b"));
  EXPECT_EQ(redis.keys("a*"), words{});
  held.release();
  waiter.get();
}

TEST_F(standard_guards, scoped_lock_in_opposite_orders_makes_progress) {
  EXPECT_TRUE(takes_turns_in_opposite_orders([](mutex& first, mutex& second, auto work) {
    const std::scoped_lock guard{first, second};
    work();
  }));
}

TEST_F(standard_guards, unique_lock_defers_tries_and_times_out) {
  auto lock = alice.open<mutex>("job");
  auto rival = bob.open<mutex>("job");
  std::unique_lock guard{lock, std::defer_lock};
  EXPECT_FALSE(has_key("job"));
  guard.lock();
  EXPECT_FALSE(std::unique_lock(rival, std::try_to_lock).owns_lock());
  EXPECT_FALSE(once_answered([&] { return std::unique_lock(rival, 0.02s).owns_lock(); }));
  EXPECT_FALSE(once_answered([&] {
    return std::unique_lock(rival, std::chrono::steady_clock::now() + 20ms).owns_lock();
  }));
  guard.unlock();
  EXPECT_TRUE(std::unique_lock(rival, patience).owns_lock());
  EXPECT_FALSE(has_key("job"));
}

TEST_F(standard_guards, one_that_follows_a_lost_lock_releases_its_own_hold) {
  auto lock = alice.open<mutex>("job", {.ttl = short_ttl});
  const std::lock_guard outer{lock};
  redis.call({"DEL", "job"});
  ASSERT_TRUE(eventually([&] { return !lock.held_by_this_thread(); }));
  {
    const std::lock_guard inner{lock};
    EXPECT_TRUE(has_key("job"));
  }
  EXPECT_FALSE(has_key("job"));
}

TEST_F(standard_guards, shared_lock_shares_with_readers_only) {
  auto lock = alice.open<shared_mutex>("job");
  auto rival = bob.open<shared_mutex>("job");
  {
    const std::shared_lock reading{lock};
    EXPECT_TRUE(std::shared_lock(rival, std::try_to_lock).owns_lock());
    EXPECT_FALSE(once_answered([&] { return std::unique_lock(rival, 20ms).owns_lock(); }));
  }
  const std::unique_lock writing{lock, patience};
  EXPECT_TRUE(writing.owns_lock());
  EXPECT_FALSE(once_answered([&] { return std::shared_lock(rival, 20ms).owns_lock(); }));
  EXPECT_FALSE(once_answered([&] {
    return std::shared_lock(rival, std::chrono::steady_clock::now() + 20ms).owns_lock();
  }));
}

TEST_F(standard_guards, condition_variable_any_passes_the_lock_back_and_forth) {
  auto lock = alice.open<mutex>("job");
  std::condition_variable_any changed;
  std::size_t turn = 0;
  on_threads(2, [&](std::size_t index) {
    std::unique_lock guard{lock};
    for (int round = 0; round < 20; ++round) {
      ASSERT_TRUE(changed.wait_for(guard, patience, [&] { return turn % 2 == index; }));
      EXPECT_TRUE(lock.held_by_this_thread());
      ++turn;
      changed.notify_all();
    }
  });
  EXPECT_EQ(turn, 40);
  EXPECT_FALSE(has_key("job"));
}

struct one_object : with_each_kind {};
REDLATCH_FOR_EACH_KIND(one_object);

TEST_P(one_object, sixteen_threads_take_turns) {
  constexpr int rounds = 25;
  int counter = 0;
  on_threads(16, [&](std::size_t) {
    for (int round = 0; round < rounds; ++round) {
      if (is_lockable(GetParam())) {
        const std::scoped_lock guard{*rival};
        count_slowly(counter);
      } else {
        const lease held = rival->acquire();
        count_slowly(counter);
      }
    }
  });
  EXPECT_EQ(counter, 16 * rounds);
  EXPECT_FALSE(has_key(key));
}

}  // namespace
}  // namespace redlatch::test
