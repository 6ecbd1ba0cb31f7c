// How waiters learn that a lock is free, and what waiting costs.

#include <algorithm>
#include <ctime>
#include <deque>

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

/// Within this, a waiter notices what no message announces.
constexpr auto notice_time = 1s;

struct hand_over : with_each_kind {
  lock_ptr lock = alice.make(GetParam(), "job");
};
REDLATCH_FOR_EACH_KIND(hand_over);

TEST_P(hand_over, is_announced_and_does_not_wait_for_the_next_look) {
  // Were it to poll, this waiter would look every 250 ms at most.
  const lock_ptr slow = alice.make(GetParam(), "job", {.retry = {1min, 1min}});
  std::vector<long long> delays;
  for (int round = 0; round < 7; ++round) {
    lease held = take(*rival);
    auto waiter = take_in_background(*slow);
    ASSERT_TRUE(still_waits(waiter, 30ms) && someone_listens());
    const stopwatch watch;
    held.release();
    ASSERT_TRUE(waiter.get().valid());
    delays.push_back(watch.elapsed_ms());
  }
  EXPECT_LT(std::ranges::min(delays), 100);
}

TEST_P(hand_over, a_release_while_the_waiter_subscribes_is_not_missed) {
  proxy wire{redis.port()};
  const lock_ptr distant = test_client{wire.url()}.make(GetParam(), "job");
  lease held = rival->acquire();
  wire.cut_before("SUBSCRIBE");
  auto waiter = take_in_background(*distant);
  ASSERT_TRUE(eventually([&] { return !wire.armed(); }));
  held.release();
  EXPECT_FALSE(still_waits(waiter, notice_time));
  EXPECT_TRUE(waiter.get().valid());
}

TEST_P(hand_over, survives_the_loss_of_the_subscribers_connection) {
  lease held = rival->acquire();
  auto waiter = take_in_background(*lock);
  ASSERT_TRUE(someone_listens());
  EXPECT_EQ(redis.call({"CLIENT", "KILL", "TYPE", "pubsub"}).integer, 1);
  EXPECT_TRUE(someone_listens());
  redis.call({"CLIENT", "KILL", "TYPE", "pubsub"});
  held.release();
  EXPECT_FALSE(still_waits(waiter, notice_time));
  EXPECT_TRUE(waiter.get().valid());
}

TEST_P(hand_over, a_deleted_key_is_noticed) {
  const lease held = rival->acquire();
  auto waiter = take_in_background(*lock);
  ASSERT_TRUE(someone_listens());
  redis.call({"DEL", key, second_name(key)});
  EXPECT_FALSE(still_waits(waiter, notice_time));
  EXPECT_TRUE(waiter.get().valid());
}

TEST_P(hand_over, threads_of_one_client_cannot_keep_the_lock_from_another) {
  const auto keep_busy = [&](const std::stop_token& stop) {
    while (const auto held = rival->acquire(stop)) {
      std::this_thread::sleep_for(1ms);
    }
  };
  const std::array threads{std::jthread{keep_busy}, std::jthread{keep_busy},
                           std::jthread{keep_busy}, std::jthread{keep_busy}};
  ASSERT_TRUE(eventually([&] { return bob.stats().successes > 20; }));
  for (int round = 0; round < 5; ++round) {
    EXPECT_TRUE(take(*lock).valid());
  }
}

using many_waiters = on_one_server;

TEST_F(many_waiters, a_silent_release_by_another_library_is_noticed) {
  redis.call({"SET", "job", "their token", "PX", "60000"});
  auto lock = alice.open<mutex>("job");
  auto waiter = take_in_background(lock);
  ASSERT_TRUE(queue_reaches(1, bob, "job"));
  EXPECT_EQ(redis.call({"GET", "job"}).text, "their token");
  redis.call({"DEL", "job"});
  EXPECT_FALSE(still_waits(waiter, notice_time));
  EXPECT_TRUE(waiter.get().valid());
}

TEST_F(many_waiters, a_hundred_idle_for_ten_seconds_and_leave_nothing_behind) {
  constexpr std::size_t count = 100;
  constexpr auto period = 10s;
  const proxy wire{redis.port()};
  std::array locks{test_client{wire.url()}.open<mutex>("job"),
                   test_client{wire.url()}.open<mutex>("job")};
  lease held = bob.open<mutex>("job").acquire();
  auto waiters = in_background([&] {
    on_threads(count, [&](std::size_t index) {
      EXPECT_TRUE(take(locks.at(index % 2), period + 2 * patience).valid());
    });
  });
  ASSERT_TRUE(queue_reaches(count, bob, "job"));

  const long long requests = wire.requests();
  const std::clock_t cpu = std::clock();
  EXPECT_TRUE(still_waits(waiters, period));
  EXPECT_LT(std::clock() - cpu, CLOCKS_PER_SEC);
  // Five a second for each client. One look by every thread would be over that.
  EXPECT_LT(wire.requests() - requests, period.count() * 2 * 5);
  EXPECT_EQ(bob.inspect("job").waiters, count);

  held.release();
  waiters.get();
  EXPECT_TRUE(eventually([&] { return channels() == 0 && redis.keys().empty(); }));
}

TEST_F(many_waiters, one_connection_listens_for_any_number_of_names) {
  constexpr std::size_t count = 20;
  std::deque<mutex> locks;
  std::vector<std::future<lease>> waiters;
  std::vector<lease> held;
  for (std::size_t index = 0; index < count; ++index) {
    held.push_back(bob.open<mutex>(std::to_string(index)).acquire());
    locks.push_back(alice.open<mutex>(std::to_string(index)));
    waiters.push_back(take_in_background(locks.back()));
  }
  EXPECT_TRUE(eventually([&] { return channels() == count; }));
  const std::string subscribers = redis.call({"CLIENT", "LIST", "TYPE", "pubsub"}).text;
  EXPECT_EQ(std::ranges::count(subscribers, '\n'), 1);
  held.clear();
  for (auto& each : waiters) {
    EXPECT_TRUE(each.get().valid());
  }
}

}  // namespace
}  // namespace redlatch::test
