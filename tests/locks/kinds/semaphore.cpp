// Permits.

#include <atomic>

#include "locks/harness/fixtures.hpp"
#include "locks/processes/worker.hpp"

namespace redlatch::test {
namespace {

struct semaphore_rules : in_each_setting {
  semaphore ours = alice.open_semaphore("job", 3);
  semaphore theirs = bob.open_semaphore("job", 3);
};
REDLATCH_FOR_EACH_SETTING(semaphore_rules);

TEST_P(semaphore_rules, gives_out_its_permits_and_no_more) {
  std::array permits{or_empty(ours.try_acquire()), or_empty(theirs.try_acquire()),
                     or_empty(ours.try_acquire())};
  EXPECT_TRUE(std::ranges::all_of(permits, &lease::verify));
  EXPECT_FALSE(is_free(ours));
  EXPECT_FALSE(is_free(theirs));
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return permits[0].fence(); }));

  auto waiter = take_in_background(ours);
  EXPECT_TRUE(still_waits(waiter));
  EXPECT_EQ(permits[1].release(), release_result::released);
  permits[1] = waiter.get();
  EXPECT_TRUE(std::ranges::all_of(permits, &lease::verify));
  EXPECT_FALSE(is_free(theirs));
}

TEST_P(semaphore_rules, is_never_exceeded_under_contention) {
  std::atomic<int> inside = 0;
  on_threads(8, [&](std::size_t index) {
    for (int round = 0; round < 10; ++round) {
      const lease permit = take(index % 2 == 0 ? ours : theirs);
      ASSERT_TRUE(permit.valid());
      EXPECT_LE(++inside, 3);
      std::this_thread::sleep_for(3ms);
      --inside;
    }
  });
}

TEST_P(semaphore_rules, a_killed_holders_permit_returns_within_its_ttl) {
  const std::array live{ours.acquire(), ours.acquire()};
  process doomed =
      start_worker({.url = place.url(), .of = kind::permit, .ttl = short_ttl, .permits = 3});
  ASSERT_TRUE(says(doomed, "held"));
  EXPECT_FALSE(is_free(theirs));
  doomed.kill();
  const stopwatch watch;
  const lease returned = take(theirs);
  EXPECT_TRUE(returned.valid());
  EXPECT_LT(watch.elapsed_ms(), ms(short_ttl + slack));
  EXPECT_TRUE(std::ranges::all_of(live, &lease::verify));
  EXPECT_FALSE(is_free(theirs));
}

TEST_P(semaphore_rules, another_size_is_an_error_while_it_is_in_use) {
  lease permit = ours.acquire();
  auto larger = bob.open_semaphore("job", 5);
  EXPECT_TRUE(
      fails_with(errc::invalid_argument, [&] { return is_free(larger); }, "3 permits, not 5"));
  EXPECT_TRUE(fails_with(errc::invalid_argument, [&] { return take(larger); }));
  EXPECT_EQ(permit.release(), release_result::released);
  EXPECT_TRUE(is_free(larger));
}

}  // namespace
}  // namespace redlatch::test
