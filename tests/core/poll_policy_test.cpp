#include <gtest/gtest.h>

#include <redlatch/detail/runtime/poll_policy.hpp>

namespace redlatch::detail {
namespace {
using namespace std::chrono_literals;

constexpr clock::time_point first_call{1h};

// How many of a lone caller's requests are spun for.
int spins_in(int requests, poll_policy& driver, bool caught) {
  int spins = 0;
  for (int request = 0; request < requests; ++request) {
    driver.observe({.fresh = true, .open = 1}, first_call);
    if (driver.spins()) {
      ++spins;
      driver.spun(caught);
    }
  }
  return spins;
}

TEST(poll_policy, a_lone_caller_spins_only_while_that_catches_its_replies) {
  poll_policy driver;
  EXPECT_EQ(spins_in(1000, driver, true), 1000);
  EXPECT_LT(spins_in(10'000, driver, false), 50);
  EXPECT_GT(spins_in(1000, driver, true), 700);
}

struct yielding_thread {
  // Yields for `length`, and then waits until it may yield again. Returns how long that took.
  clock::duration pause_after(clock::duration length, std::uint32_t woken = 0) {
    EXPECT_TRUE(backoff.allows(now));
    const auto end = now + length;
    backoff.record(now, end, woken);
    for (now = end; !backoff.allows(now);) {
      now += 10us;
    }
    return now - end;
  }

  yield_backoff backoff{};
  clock::time_point now{1024s};
};

TEST(yield_backoff, a_thread_seldom_yields_while_its_core_has_other_work) {
  yielding_thread thread;
  int slow_yields = 0;
  for (const auto end = thread.now + 10s; thread.now < end; ++slow_yields) {
    EXPECT_EQ(thread.pause_after(50us), 0ms);
    EXPECT_LE(thread.pause_after(4ms), 512ms);
  }
  EXPECT_LT(slow_yields, 30);

  thread.now += 10ms;
  EXPECT_LE(thread.pause_after(4ms), 2ms);
}

TEST(yield_backoff, a_rare_stall_causes_only_a_brief_pause) {
  yielding_thread thread;
  for (int stall = 0; stall < 10; ++stall) {
    EXPECT_EQ(thread.pause_after(30ms), 2ms);
    thread.now += 20ms;
  }
}

TEST(yield_backoff, threads_that_paused_at_different_times_resume_together) {
  yielding_thread early;
  yielding_thread late{.now = early.now + 77'770us};
  for (yielding_thread* each : {&early, &late}) {
    for (const auto end = clock::time_point{1026s}; each->now < end;) {
      each->pause_after(3ms);
    }
  }
  EXPECT_EQ(early.now, late.now);
}

TEST(yield_backoff, other_callers_excuse_a_longer_yield_but_not_a_whole_time_slice) {
  EXPECT_EQ(yielding_thread{}.pause_after(2ms, 64), 0ms);
  EXPECT_GT(yielding_thread{}.pause_after(2ms, 4), 0ms);
  EXPECT_GT(yielding_thread{}.pause_after(3ms, 10'000), 0ms);
}

TEST(poll_policy, waiters_and_slow_replies_are_slept_through) {
  for (const poll_policy::load idle :
       {poll_policy::load{.fresh = true, .other_calls = 10'000}, poll_policy::load{.open = 1},
        poll_policy::load{.open = 64, .other_calls = 64}}) {
    poll_policy driver;
    driver.observe(idle, first_call);
    EXPECT_FALSE(driver.spins() || driver.yields() || driver.short_polls());
  }
}

TEST(poll_policy, high_concurrency_stops_costing_soon_after_its_last_call) {
  poll_policy driver;
  driver.observe({.fresh = true, .open = 8, .other_calls = 8, .round_trip = 50us}, first_call);
  EXPECT_TRUE(driver.high_concurrency() && driver.yields());
  EXPECT_FALSE(driver.spins());
  driver.observe({.open = 8, .other_calls = 8}, first_call + 500us);
  EXPECT_TRUE(driver.short_polls());
  EXPECT_FALSE(driver.yields());
  driver.observe({.open = 8, .other_calls = 8}, first_call + 2ms);
  EXPECT_FALSE(driver.short_polls());
}

TEST(poll_policy, nobody_yields_through_a_round_trip_to_a_distant_server) {
  poll_policy driver;
  driver.observe({.fresh = true, .open = 2, .other_calls = 2, .round_trip = 50us}, first_call);
  EXPECT_EQ(driver.callers_patience(), poll_policy::patience::until_reply);
  driver.observe({.fresh = true, .open = 2, .other_calls = 2, .round_trip = 1ms}, first_call + 1s);
  EXPECT_EQ(driver.callers_patience(), poll_policy::patience::some_turns);
  EXPECT_FALSE(driver.yields());
  driver.observe({}, first_call + 2s);
  EXPECT_EQ(driver.callers_patience(), poll_policy::patience::none);
}

TEST(poll_policy, a_close_server_stays_close_while_the_load_makes_its_replies_slower) {
  const auto patience_after = [](clock::duration first_reply, std::size_t calls) {
    poll_policy driver;
    driver.observe({.round_trip = first_reply}, first_call);
    for (auto now = first_call; now < first_call + 3s; now += 600us) {
      driver.observe({.fresh = true, .open = calls, .other_calls = calls, .round_trip = 600us},
                     now);
    }
    return driver.callers_patience();
  };
  EXPECT_EQ(patience_after(50us, 64), poll_policy::patience::until_reply);
  EXPECT_EQ(patience_after(500us, 64), poll_policy::patience::some_turns);
  EXPECT_EQ(patience_after(50us, 4), poll_policy::patience::some_turns);
}

TEST(poll_policy, two_callers_are_concurrent_but_one_with_several_requests_is_not) {
  EXPECT_TRUE(poll_policy::is_concurrent({.fresh = true, .open = 2, .other_calls = 2}));
  EXPECT_TRUE(
      poll_policy::is_concurrent({.fresh = true, .open = 2, .other_calls = 1, .own_call = true}));
  EXPECT_FALSE(poll_policy::is_concurrent({.fresh = true, .open = 5, .other_calls = 1}));
  EXPECT_FALSE(poll_policy::is_concurrent({.fresh = true, .open = 5, .own_call = true}));
}

constexpr poll_policy::load four_busy_threads{
    .fresh = true, .open = 4, .other_calls = 4, .round_trip = 50us};

TEST(poll_policy, queued_calls_wait_until_the_threads_that_were_woken_are_back) {
  poll_policy driver;
  driver.observe(four_busy_threads, first_call);
  EXPECT_FALSE(driver.wait_for_callers(1, 0, first_call));
  EXPECT_TRUE(driver.wait_for_callers(1, 2, first_call));
  EXPECT_TRUE(driver.wait_for_callers(2, 1, first_call + 1us));
  EXPECT_TRUE(driver.wait_for_callers(3, 0, first_call + 2us));
  EXPECT_FALSE(driver.wait_for_callers(4, 0, first_call + 3us));
  EXPECT_FALSE(driver.wait_for_callers(1, 0, first_call + 4us));
}

TEST(poll_policy, they_wait_only_for_a_moment_however_many_more_are_woken) {
  poll_policy driver;
  driver.observe(four_busy_threads, first_call);
  EXPECT_TRUE(driver.wait_for_callers(1, 1, first_call));
  EXPECT_TRUE(driver.wait_for_callers(1, 1, first_call + poll_policy::callers_wait_time - 1ns));
  EXPECT_FALSE(driver.wait_for_callers(1, 1, first_call + poll_policy::callers_wait_time));
}

TEST(poll_policy, the_driver_never_sleeps_while_they_wait) {
  poll_policy driver;
  driver.observe({.fresh = true, .open = 4, .other_calls = 4, .round_trip = 1ms}, first_call);
  EXPECT_FALSE(driver.wait_for_callers(1, 3, first_call));

  const auto slow_reply = first_call + 600us;
  driver.observe(four_busy_threads, first_call);
  ASSERT_TRUE(driver.wait_for_callers(1, 3, slow_reply));
  driver.observe({}, slow_reply);
  driver.wait(1s, [](clock::duration timeout) {
    EXPECT_EQ(timeout, 0s);
    return false;
  });
  EXPECT_TRUE(driver.yields());
  EXPECT_FALSE(driver.wait_for_callers(1, 0, slow_reply + poll_policy::callers_wait_time));
  EXPECT_FALSE(driver.yields());
}

struct batching_timer : ::testing::Test {
  batching_timer() { driver.observe(large_batch, first_call); }

  // How many of `turns` waits have the timer of `batching_time`, if a reply ends each.
  int timed_waits(int turns) {
    int timed = 0;
    for (int turn = 0; turn < turns; ++turn) {
      const clock::duration longest = driver.longest_short_poll();
      timed += longest == poll_policy::batching_time ? 1 : 0;
      driver.wait(longest, [](clock::duration) { return true; });
    }
    return timed;
  }

  static constexpr poll_policy::load large_batch{
      .fresh = true, .open = 64, .other_calls = 64, .sent_calls = 64};
  static constexpr poll_policy::load one_more_call{
      .fresh = true, .open = 64, .other_calls = 64, .sent_calls = 1};
  poll_policy driver;
};

TEST_F(batching_timer, is_seldom_set_while_replies_come_before_it) {
  EXPECT_EQ(timed_waits(256), 256);
  EXPECT_EQ(timed_waits(1600), 100);
  driver.wait(driver.longest_short_poll(), [](clock::duration) { return false; });
  EXPECT_EQ(timed_waits(256), 256);
}

TEST_F(batching_timer, is_set_again_after_a_slow_reply_or_a_pause) {
  timed_waits(1000);
  driver.observe(large_batch, first_call + 900us);
  ASSERT_GT(driver.longest_short_poll(), poll_policy::batching_time);
  driver.observe(large_batch, first_call + 2ms);
  EXPECT_EQ(timed_waits(256), 256);
}

// The other open requests may be those of a server that is stuck.
TEST_F(batching_timer, is_always_set_if_few_calls_were_sent_however_many_are_open) {
  timed_waits(1000);
  ASSERT_GT(driver.longest_short_poll(), poll_policy::batching_time);
  driver.observe(one_more_call, first_call);
  EXPECT_EQ(timed_waits(100), 100);
}

TEST_F(batching_timer, learns_only_from_full_waits_after_large_batches) {
  for (int turn = 0; turn < 1000; ++turn) {
    driver.wait(clock::duration::zero(), [](clock::duration) { return true; });
  }
  driver.observe(one_more_call, first_call);
  timed_waits(1000);
  driver.observe(large_batch, first_call);
  EXPECT_EQ(timed_waits(256), 256);
}

TEST(poll_policy, the_driver_of_many_calls_does_not_yield) {
  poll_policy driver;
  driver.observe({.fresh = true, .open = 64, .other_calls = 64, .round_trip = 50us}, first_call);
  EXPECT_TRUE(driver.high_concurrency());
  EXPECT_FALSE(driver.yields());
}

}  // namespace
}  // namespace redlatch::detail
