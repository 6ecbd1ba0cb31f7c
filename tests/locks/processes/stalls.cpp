// Holders and waiters in other processes that are paused or killed.

#include "locks/harness/fixtures.hpp"
#include "locks/processes/worker.hpp"

namespace redlatch::test {
namespace {

struct paused_holder : with_each_kind {};
REDLATCH_FOR_EACH_KIND(paused_holder);

TEST_P(paused_holder, sees_its_loss_and_makes_no_key) {
  process holder = start_worker({.url = redis.url(), .of = GetParam(), .ttl = short_ttl});
  ASSERT_TRUE(says(holder, "held"));
  holder.pause();
  EXPECT_EQ(take(*rival).release(), release_result::released);
  redis.reset_calls();
  holder.resume();
  EXPECT_EQ(holder.wait_for(patience), 0) << holder.errors();
  EXPECT_EQ(holder.output(), "held\nvalid 0, extended 0, lost\n");
  EXPECT_EQ(redis.calls("set") + redis.calls("zadd") + redis.calls("hset"), 0);
  EXPECT_FALSE(has_key(key));
}

struct dead_waiters : with_each_kind {
  /// Three live waiters, each of another client and behind two that `stop` takes out of action.
  void expect_live_ones_served_in_order(void (process::*stop)(), milliseconds hold) {
    // Writers wait for a reader. Readers wait for a writer, with one writer to give them an order.
    const kind of = GetParam() == kind::writer ? kind::reader : rival_of(GetParam());
    lease held = alice.make(GetParam(), "job")->acquire();
    std::vector<process> doomed;
    std::vector<lock_ptr> locks;
    std::vector<int> served;
    std::vector<std::future<void>> live;
    const auto is_queued = [&] { return queue_reaches(doomed.size() + live.size(), bob, key); };
    for (int index = 0; index < 3; ++index) {
      for (int twice = 0; twice < 2; ++twice) {
        doomed.push_back(start_worker({.url = redis.url(), .of = of}));
        ASSERT_TRUE(is_queued());
      }
      locks.push_back(test_client{redis.url()}.make(index == 1 ? rival_of(of) : of, "job"));
      live.push_back(in_background([&served, &lock = *locks.back(), index] {
        const lease turn = take(lock, 3 * patience);
        ASSERT_TRUE(turn.valid());
        served.push_back(index);
      }));
      ASSERT_TRUE(is_queued());
    }
    EXPECT_TRUE(still_waits(live.front(), hold));

    for (process& each : doomed) {
      (each.*stop)();
    }
    const stopwatch watch;
    held.release();
    live.clear();
    EXPECT_LT(watch.elapsed_ms(), 5000);
    EXPECT_EQ(served, (std::vector{0, 1, 2}));
  }
};
INSTANTIATE_TEST_SUITE_P(, dead_waiters,
                         testing::Values(kind::mutex, kind::recursive, kind::fair, kind::reader,
                                         kind::writer, kind::permit, kind::multi, kind::stripe),
                         testing::PrintToStringParamName());

TEST_P(dead_waiters, killed_after_a_long_hold_cost_the_live_ones_five_seconds_in_all) {
  // Longer than a queue lasts unless its waiters keep it.
  expect_live_ones_served_in_order(&process::kill, 3500ms);
}

TEST_P(dead_waiters, stalled_ones_cost_no_more) {
  expect_live_ones_served_in_order(&process::pause, 0ms);
}

using stalled_waiter = on_one_server;

TEST_F(stalled_waiter, does_not_believe_a_grant_that_has_passed_to_the_next) {
  lease held = alice.open<mutex>("job").acquire();
  process stalled = start_worker({.url = redis.url()});
  ASSERT_TRUE(queue_reaches(1, bob, "job"));
  ASSERT_TRUE(someone_listens());
  stalled.pause();
  held.release();
  held = take(*bob.make(kind::mutex, "job"));

  stalled.resume();
  EXPECT_TRUE(queue_reaches(1, bob, "job"));
  EXPECT_EQ(stalled.output(), "");
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_TRUE(says(stalled, "held"));
}

}  // namespace
}  // namespace redlatch::test
