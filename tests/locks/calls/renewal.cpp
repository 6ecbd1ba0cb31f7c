// When the watchdog renews, and when it stops.

#include <malloc.h>

#include <random>

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

struct renewal : with_each_kind {};
REDLATCH_FOR_EACH_KIND(renewal);

TEST_P(renewal, stops_after_max_hold_and_the_lease_ends_within_a_ttl) {
  constexpr auto max_hold = 1200ms;
  const stopwatch watch;
  const lease held =
      alice.make(GetParam(), "job", {.ttl = short_ttl, .max_hold = max_hold})->acquire();
  const lease next = take(*rival);
  EXPECT_TRUE(next.valid());
  EXPECT_FALSE(held.valid());
  EXPECT_GE(watch.elapsed_ms(), ms(max_hold));
  EXPECT_LT(watch.elapsed_ms(), ms(max_hold + short_ttl + slack));
  EXPECT_TRUE(hears_of_loss(held));
}

TEST_P(renewal, cancels_and_unlocks_at_random_instants_leave_no_key_and_no_traffic) {
  const auto seed = std::random_device{}();
  SCOPED_TRACE("seed " + std::to_string(seed));
  const int rounds = GetParam() == kind::mutex ? 1000 : 100;
  const lock_options options{.ttl = short_ttl};
  const std::array locks{alice.make(GetParam(), "job", options),
                         bob.make(rival_of(GetParam()), "job", options)};
  on_threads(4, [&](std::size_t index) {
    std::minstd_rand random{seed + index};
    const auto pause = [&] { std::this_thread::sleep_for(random() % 600 * 1us); };
    for (int round = 0; round < rounds; ++round) {
      std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
      auto waiter = in_background([&] { return locks.at(index % 2)->acquire(stop.get_token()); });
      pause();
      stop.request_stop();
      if (const auto held = waiter.get()) {
        pause();
      }
    }
  });
  EXPECT_GT(alice.stats().cancelled + bob.stats().cancelled, 0);
  EXPECT_GT(alice.stats().successes + bob.stats().successes, 0);

  EXPECT_TRUE(eventually([&] { return redis.keys().empty(); }, short_ttl));
  EXPECT_TRUE(eventually([&] { return channels() == 0; }));
  redis.reset_calls();
  EXPECT_TRUE(throughout(short_ttl / 2, [&] { return redis.total_calls() == 0; }));
  EXPECT_EQ(alice.stats().current_holds + bob.stats().current_holds, 0);
}

using watchdog = on_one_server;

TEST_F(watchdog, many_cycles_leave_neither_renewals_nor_memory_behind) {
  // A sanitizer is slower, and has an allocator of its own which `mallinfo2` does not see.
  constexpr int cycles = sanitized ? 20'000 : 200'000;
  constexpr auto ttl = 1500ms;
  constexpr int threads = 20;
  std::vector<mutex> locks;
  while (locks.size() < threads) {
    locks.push_back(alice.open<mutex>(std::to_string(locks.size()), {.ttl = ttl}));
  }
  const auto heap_after = [&](int count) {
    // Threads share round trips, which is what takes the time.
    on_threads(threads, [&](std::size_t index) {
      for (int round = 0; round < count / threads; ++round) {
        const std::scoped_lock guard{locks.at(index)};
      }
    });
    const auto heap = ::mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const std::size_t warm = heap_after(1000);
  EXPECT_LT(heap_after(cycles), warm + cycles);

  const stopwatch watch;
  const lease held = locks.front().acquire();
  redis.reset_calls();
  ASSERT_TRUE(renews(alice, 4));
  const long long calls = script_calls();
  // A renewal may go a tenth of its period early, to share a batch.
  EXPECT_LE(calls, watch.elapsed_ms() / ms(ttl / 3 * 9 / 10));
  EXPECT_LT(watch.elapsed_ms(), ms(4 * ttl / 3 + slack));
}

TEST_F(watchdog, renews_many_holds_in_batches) {
  constexpr std::size_t count = 1000;
  std::vector<lease> held;
  held.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    held.push_back(alice.open<mutex>(std::to_string(index), {.ttl = 3s}).acquire());
  }
  redis.reset_calls();
  ASSERT_TRUE(renews(alice, 3 * count));
  EXPECT_LT(script_calls(), count / 4);
  EXPECT_TRUE(std::ranges::all_of(held, &lease::valid));
}

TEST_F(watchdog, a_release_after_min_hold_frees_the_lock_at_once) {
  lease held = alice.open<mutex>("job", {.min_hold = 20ms}).acquire();
  ASSERT_TRUE(throughout(30ms, [&] { return has_key("job"); }));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_FALSE(has_key("job"));
}

TEST_F(watchdog, min_hold_outlasts_the_ttl_and_the_client) {
  auto lock = std::make_optional(test_client{redis.url()}.open<mutex>("job", {.min_hold = 1h}));
  EXPECT_TRUE(is_free(*lock));
  lock.reset();
  EXPECT_GT(redis.call({"PTTL", "job"}).integer, ms(59min));
  EXPECT_LE(redis.call({"PTTL", "job"}).integer, ms(1h));
}

}  // namespace
}  // namespace redlatch::test
