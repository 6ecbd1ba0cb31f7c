// The threads that run users' callbacks.

#include <gtest/gtest.h>

#include <future>

#include <redlatch/detail/runtime/expiry_watcher.hpp>
#include <redlatch/detail/runtime/system_environment.hpp>

#include "support/eventually.hpp"

namespace redlatch::test {
namespace {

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

}  // namespace
}  // namespace redlatch::test
