#include <gtest/gtest.h>

#include <redlatch/detail/runtime/poll_policy.hpp>

namespace redlatch::detail {
namespace {

using namespace std::chrono_literals;

constexpr clock::time_point start{1h};

// How many of a lone caller's requests are spun for.
int spins_in(int requests, pace& driver, bool caught) {
  int spins = 0;
  for (int request = 0; request < requests; ++request) {
    driver.observe({.fresh = true, .open = 1}, start);
    if (driver.spins()) {
      ++spins;
      driver.spun(caught);
    }
  }
  return spins;
}

TEST(pace, a_lone_caller_spins_only_while_that_catches_its_replies) {
  pace driver;
  EXPECT_EQ(spins_in(1000, driver, true), 1000);
  EXPECT_LT(spins_in(10'000, driver, false), 50);
  EXPECT_GT(spins_in(1000, driver, true), 700);
}

TEST(pace, waiters_and_slow_replies_are_slept_through) {
  for (const pace::load idle : {pace::load{.fresh = true, .sleepers = 10'000},
                                pace::load{.open = 1}, pace::load{.open = 64, .sleepers = 64}}) {
    pace driver;
    driver.observe(idle, start);
    EXPECT_FALSE(driver.spins() || driver.yields() || driver.attentive());
  }
}

TEST(pace, a_crowd_stops_costing_soon_after_its_last_call) {
  pace driver;
  driver.observe({.fresh = true, .open = 8, .sleepers = 8}, start);
  EXPECT_TRUE(driver.crowded() && driver.yields());
  EXPECT_FALSE(driver.spins());
  for (int turn = 0; turn < 100; ++turn) {
    driver.observe({.open = 8, .sleepers = 8}, start);
  }
  EXPECT_TRUE(driver.attentive());
  EXPECT_FALSE(driver.yields());
  driver.observe({.open = 8, .sleepers = 8}, start + 2ms);
  EXPECT_FALSE(driver.attentive());
}

TEST(pace, the_driver_of_a_large_crowd_does_not_yield) {
  pace driver;
  driver.observe({.fresh = true, .open = 64, .sleepers = 64}, start);
  EXPECT_TRUE(driver.crowded());
  EXPECT_FALSE(driver.yields());
}

}  // namespace
}  // namespace redlatch::detail
