// The threads that run users' callbacks.

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <stop_token>
#include <vector>

#include <redlatch/detail/runtime/expiry_watcher.hpp>
#include <redlatch/detail/runtime/system_environment.hpp>

#include "support/eventually.hpp"

namespace redlatch::test {
namespace {

using namespace std::chrono_literals;

TEST(callbacks, one_behind_a_blocked_one_runs_however_often_the_alarm_thread_wakes) {
  using detail::callback_queue;
  for (int round = 0; round < 10; ++round) {
    std::promise<void> second_ran;
    const auto ran = second_ran.get_future().share();
    const detail::system_environment outside;
    client_options options;
    detail::expiry_watcher watcher{options, outside};
    watcher.post(callback_queue::completions, [ran] { ran.wait(); });
    watcher.post(callback_queue::completions, [&] { second_ran.set_value(); });
    // A job counts as late after a millisecond.
    const auto still_young = clock::now() + std::chrono::microseconds{800};
    while (clock::now() < still_young) {
      watcher.catch_up();
      std::this_thread::yield();
    }
    ASSERT_EQ(ran.wait_for(patience), std::future_status::ready);
  }
}

struct fixed_time final : detail::system_environment {
  [[nodiscard]] clock::time_point now() const noexcept override { return time; }
  clock::time_point time{1h};
};

struct lost_holds : ::testing::Test {
  lost_holds() { spec->ttl = 4s; }

  detail::hold_ptr hold_that_ends_in(clock::duration left) {
    const auto hold = std::make_shared<detail::hold>();
    hold->spec = spec;
    hold->validity.begin(outside.time + left);
    watcher.stop_token(hold);
    return holds.emplace_back(hold);
  }

  void add_callback_that_waits(const detail::hold_ptr& hold) {
    callbacks.emplace_back(watcher.stop_token(hold), [this] { may_return.wait(false); });
  }

  void lose_one_whose_callback_waits() {
    const detail::hold_ptr hold = hold_that_ends_in(4s);
    add_callback_that_waits(hold);
    watcher.on_hold_ended(*hold);
    watcher.on_hold_lost(*hold);
  }

  void let_callbacks_return() {
    may_return = true;
    may_return.notify_all();
    wait_until("the callbacks have returned", [&] { return !watcher.runs_callbacks(); });
  }

  void TearDown() override { let_callbacks_return(); }

  std::shared_ptr<detail::lock_spec> spec = std::make_shared<detail::lock_spec>();
  std::vector<detail::hold_ptr> holds;
  fixed_time outside;
  client_options options;
  detail::expiry_watcher watcher{options, outside};
  std::atomic<bool> may_return = false;
  std::list<std::stop_callback<std::function<void()>>> callbacks;
};

TEST_F(lost_holds, make_an_expiring_hold_end_earlier_until_their_callbacks_have_run) {
  hold_that_ends_in(100ms);
  for (int index = 0; index < 8; ++index) {
    lose_one_whose_callback_waits();
  }
  EXPECT_EQ(watcher.catch_up(), outside.time + 99ms - (8 * 250us) - 4ms);
  let_callbacks_return();
  EXPECT_EQ(watcher.catch_up(), outside.time + 99ms);
}

TEST_F(lost_holds, never_queue_more_tokens_ahead_of_an_expiring_hold_than_it_has_time_for) {
  const detail::hold_ptr expiring = hold_that_ends_in(1ms + (4 * 250us) + 3ms);
  for (int index = 0; index < 4; ++index) {
    EXPECT_TRUE(expiring->validity.stands(outside.time));
    lose_one_whose_callback_waits();
  }
  EXPECT_FALSE(expiring->validity.stands(outside.time));
}

TEST_F(lost_holds, leave_the_time_for_a_token_that_they_have_fired_early) {
  hold_that_ends_in(100ms);
  const detail::hold_ptr expiring = hold_that_ends_in(1ms + (2 * 250us) + 2ms);
  add_callback_that_waits(expiring);
  lose_one_whose_callback_waits();
  ASSERT_FALSE(expiring->validity.stands(outside.time));
  EXPECT_EQ(watcher.catch_up(), outside.time + 99ms - (2 * 250us) - 2ms);
}

TEST_F(lost_holds, do_not_delay_a_token_that_is_first_asked_for_just_before_its_end) {
  for (int index = 0; index < 300; ++index) {  // More than the pool has threads.
    lose_one_whose_callback_waits();
  }
  const detail::hold_ptr expiring = hold_that_ends_in(50ms);
  EXPECT_TRUE(watcher.stop_token(expiring).stop_requested());
  EXPECT_FALSE(expiring->validity.stands(outside.time));
  EXPECT_FALSE(watcher.stop_token(hold_that_ends_in(100ms)).stop_requested());
}

}  // namespace
}  // namespace redlatch::test
