// How a wait ends: by a release, its deadline or its stop token.

#include "locks/contract/contract.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {
namespace {

struct waiting : contract {};
REDLATCH_FOR_EACH_PAIRING(waiting, nullptr);

TEST_P(waiting, ends_at_the_release_with_a_lease_of_the_whole_ttl) {
  lease held = rival->acquire();
  auto waiter = take_in_background(*lock, milliseconds::max());
  EXPECT_TRUE(still_waits(waiter));
  held.release();
  const lease next = waiter.get();
  EXPECT_TRUE(eventually([&] { return next.remaining() > 20s && place.time_left(name) > 20'000; }));
  EXPECT_FALSE(is_free(*rival));
}

TEST_P(waiting, ends_at_its_deadline_and_leaves_no_claim) {
  lease held = rival->acquire();
  const stopwatch watch;
  EXPECT_FALSE(once_answered([&] { return lock->try_acquire_for(150ms, {}); }));
  EXPECT_GE(watch.elapsed_ms(), 150);
  EXPECT_LT(watch.elapsed_ms(), ms(150ms + slack));
  EXPECT_TRUE(queue_reaches(0, *alice, name));
  held.release();
  EXPECT_TRUE(is_free(*rival));
}

TEST_P(waiting, ends_when_cancelled_and_leaves_no_claim) {
  lease held = rival->acquire();
  std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
  auto endless = in_background([&] { return lock->acquire(stop.get_token()); });
  auto timed = in_background([&] { return lock->try_acquire_for(1h, stop.get_token()); });
  EXPECT_TRUE(still_waits(endless));
  stop.request_stop();
  EXPECT_FALSE(endless.get());
  EXPECT_FALSE(timed.get());
  EXPECT_TRUE(queue_reaches(0, *alice, name));
  held.release();
  EXPECT_TRUE(is_free(*rival));
}

TEST_P(waiting, takes_nothing_if_cancelled_beforehand) {
  std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
  stop.request_stop();
  EXPECT_FALSE(lock->acquire(stop.get_token()));
  EXPECT_EQ(place.copies(name), 0);
}

TEST_P(waiting, for_no_time_is_one_try) {
  for (const milliseconds timeout : {0ms, -1ms, milliseconds::min()}) {
    EXPECT_TRUE(lock->try_acquire_for(timeout, {}));
    const lease held = rival->acquire();
    EXPECT_FALSE(lock->try_acquire_for(timeout, {}));
  }
}

TEST_P(waiting, threads_of_two_clients_take_turns) {
  constexpr int rounds = 10;
  const lock_ptr own = alice->make(rival_of(of), "job");
  int counter = 0;
  on_threads(4, [&](std::size_t index) {
    for (int round = 0; round < rounds; ++round) {
      const lease held = take(index % 2 == 0 ? *own : *rival);
      ASSERT_TRUE(held.valid());
      const int seen = counter;
      std::this_thread::sleep_for(200us);
      counter = seen + 1;
    }
  });
  EXPECT_EQ(counter, 4 * rounds);
}

}  // namespace
}  // namespace redlatch::test
