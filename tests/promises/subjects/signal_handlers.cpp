// A thread that stays in a signal handler, in the middle of a call, must not stall its client.

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct signal_handler : on_one_server {
  static inline std::atomic<bool> inside = false;
  static inline std::atomic<bool> may_return = false;

  static void stay(int /*number*/) {
    inside = true;
    const timespec pause{0, 5'000'000};
    while (!may_return) {
      ::nanosleep(&pause, nullptr);
    }
    inside = false;
  }

  /// Runs `call` on a thread, and keeps that thread in a handler from when `is_blocked` holds.
  void expect_others_go_on(const std::function<void()>& call,
                           const std::function<bool()>& is_blocked) {
    may_return = false;
    struct sigaction action{};
    action.sa_handler = stay;
    ::sigaction(SIGUSR1, &action, nullptr);
    const lease bystander = distant.open<mutex>("bystander", {.ttl = 2 * short_ttl}).acquire();
    const lease busy = bob.open<mutex>("busy").acquire();

    std::jthread caller{call};
    EXPECT_TRUE(eventually(std::cref(is_blocked)));
    std::this_thread::sleep_for(50ms);  // The call goes to sleep, which nothing shows.
    ::pthread_kill(caller.native_handle(), SIGUSR1);
    EXPECT_TRUE(eventually([] { return inside.load(); }));
    wire.heal();

    auto others = in_background([&] {
      EXPECT_FALSE(
          once_answered([&] { return distant.open<mutex>("busy").try_acquire_for(100ms); }));
      EXPECT_TRUE(distant.open<mutex>("free").try_acquire());
    });
    EXPECT_FALSE(still_waits(others, 100ms + slack));
    EXPECT_TRUE(throughout(2 * short_ttl, [&] { return bystander.valid(); }));
    may_return = true;
    held.release();
    others.get();
  }

  proxy wire{redis.port()};
  test_client distant{wire.url("io_timeout=20s")};
  lease held = bob.open<mutex>("job").acquire();
};

TEST_F(signal_handler, in_a_thread_that_waits_for_a_lock_stalls_no_other_thread) {
  expect_others_go_on([&] { EXPECT_TRUE(distant.open<mutex>("job").acquire().verify()); },
                      [&] { return bob.inspect("job").waiters == 1; });
}

TEST_F(signal_handler, in_a_thread_that_waits_for_a_reply_stalls_no_other_thread) {
  expect_others_go_on(
      [&] {
        wire.delay_replies(1h);
        EXPECT_TRUE(distant.open<mutex>("slow").try_acquire());
      },
      [&] { return has_key("slow"); });
}

}  // namespace
}  // namespace redlatch::test
