// Steps of the client's wall clock, which the server does not share.

#include <dlfcn.h>

#include <atomic>
#include <ctime>

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

std::atomic<std::time_t> wall_clock_error{0};

}  // namespace
}  // namespace redlatch::test

// Takes the place of the C library's in this program, for the standard library too.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): its names are reserved
extern "C" int clock_gettime(clockid_t id, timespec* time) noexcept {
  static const auto real =
      reinterpret_cast<int (*)(clockid_t, timespec*)>(::dlsym(RTLD_NEXT, "clock_gettime"));
  const int result = real(id, time);
  if (result == 0 && id == CLOCK_REALTIME) {
    time->tv_sec += redlatch::test::wall_clock_error.load(std::memory_order_relaxed);
  }
  return result;
}

namespace redlatch::test {
namespace {

struct wall_clock : with_each_kind {
  void TearDown() override { wall_clock_error = 0; }

  void step_to(std::chrono::seconds error) const {
    wall_clock_error = error.count();
    const auto ours = std::chrono::system_clock::now().time_since_epoch() / 1s;
    const auto servers = std::stoll(redis.call({"TIME"}).elements.at(0).text);
    EXPECT_LT(std::abs(ours - servers - error.count()), patience.count());
  }
};
REDLATCH_FOR_EACH_KIND(wall_clock);

TEST_P(wall_clock, no_hold_is_taken_or_lost) {
  const lock_ptr lock = alice.make(GetParam(), "job", {.ttl = short_ttl});
  std::uint64_t last_fence = 0;
  for (const auto error : {1h, -1h}) {
    step_to(error);
    lease held = take(*lock);
    const auto lost = held.stop_token();
    step_to(-error);
    EXPECT_FALSE(is_free(*rival));
    EXPECT_TRUE(renews(alice));
    EXPECT_LE(redis.call({"PTTL", key}).integer, ms(short_ttl));
    EXPECT_LE(ms(held.remaining()), ms(short_ttl));
    EXPECT_FALSE(lost.stop_requested());
    if (has_fences(GetParam())) {
      EXPECT_GT(held.fence(), std::exchange(last_fence, held.fence()));
    }
    EXPECT_EQ(held.release(), release_result::released);
  }
}

TEST_P(wall_clock, no_deadline_moves) {
  const lock_ptr lock = alice.make(GetParam(), "job");
  const lease held = rival->acquire();
  // A short wait cannot also pay for connecting on a busy machine.
  ASSERT_FALSE(is_free(*lock));
  for (const auto error : {1h, -1h}) {
    const auto attempts = alice.stats().attempts;
    const stopwatch watch;
    auto waiter = in_background([&] {
      return is_lockable(GetParam())
                 ? lock->try_lock_until(std::chrono::system_clock::now() + 400ms)
                 : take(*lock, 400ms).valid();
    });
    ASSERT_TRUE(eventually([&] { return alice.stats().attempts > attempts; }));
    step_to(error);
    EXPECT_FALSE(waiter.get());
    EXPECT_GE(watch.elapsed_ms(), 399);
    EXPECT_LT(watch.elapsed_ms(), ms(400ms + slack));
  }
}

using wall_clock_queue = on_one_server;

TEST_F(wall_clock_queue, no_place_is_taken_or_lost) {
  auto ours = alice.open<fair_mutex>("job");
  auto theirs = bob.open<fair_mutex>("job");
  lease held = ours.acquire();
  std::vector<long long> served;
  std::vector<std::future<void>> waiters;
  const std::vector<long long> errors{3600, 0, -3600, 1};
  for (const long long error : errors) {
    wall_clock_error = error;
    waiters.push_back(in_background([&, error] {
      const lease turn = take(error == 0 ? ours : theirs);
      served.push_back(error);
    }));
    EXPECT_TRUE(queue_reaches(waiters.size(), alice, "job"));
  }
  wall_clock_error = 0;
  held.release();
  waiters.clear();
  EXPECT_EQ(served, errors);
}

}  // namespace
}  // namespace redlatch::test
