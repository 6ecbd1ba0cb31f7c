// Every call ends by its deadline, whatever the server or the process does meanwhile. These
// show it through real sockets and signals. tests/machines has the exact times.

#include <pthread.h>

#include <csignal>
#include <limits>

#include "locks/harness/fixtures.hpp"
#include "support/net.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {
namespace {

/// Interrupts the thread that makes it, a thousand times a second.
class signal_rain {
 public:
  signal_rain() {
    struct sigaction action{};
    action.sa_handler = [](int) {};
    ::sigaction(SIGUSR1, &action, nullptr);
    sender_ = std::jthread{[target = ::pthread_self()](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        ::pthread_kill(target, SIGUSR1);
        std::this_thread::sleep_for(1ms);
      }
    }};
  }

 private:
  std::jthread sender_;
};

/// Whether `action` fails as unavailable, at about `due` after its start.
template <class Action>
testing::AssertionResult gives_up_at(milliseconds due, Action action) {
  const stopwatch watch;
  const auto failed = fails_with(errc::unavailable, action);
  const long long took = watch.elapsed_ms();
  if (failed && (took < ms(due - 1ms) || took > ms(due + slack))) {
    return testing::AssertionFailure() << "it took " << took << " ms";
  }
  return failed;
}

using wait_lengths = on_one_server;

TEST_F(wait_lengths, those_too_long_to_represent_saturate) {
  auto lock = alice.open<mutex>("job");
  lease held = bob.open<mutex>("job").acquire();
  const auto waits = [&](auto timeout) {
    return in_background([&lock, timeout] { return lock.try_acquire_for(timeout).has_value(); });
  };
  using std::chrono::duration;
  std::array waiters{waits(std::chrono::nanoseconds::max()), waits(std::chrono::hours::max()),
                     waits(duration<std::uint64_t>::max()),
                     waits(duration<double>{std::numeric_limits<double>::infinity()})};
  EXPECT_TRUE(queue_reaches(waiters.size(), bob, "job"));
  held.release();
  for (auto& each : waiters) {
    EXPECT_TRUE(each.get());
  }
}

TEST_F(wait_lengths, the_first_attempt_gets_time_to_finish) {
  proxy wire{redis.port()};
  auto lock = test_client{wire.url()}.open<mutex>("job");
  ASSERT_TRUE(is_free(lock));
  wire.delay_replies(5ms);
  EXPECT_TRUE(once_answered([&] { return lock.try_acquire_for(1ns); }));
}

TEST_F(wait_lengths, signals_neither_shorten_nor_lengthen_a_wait) {
  const lease held = bob.open<mutex>("job").acquire();
  auto lock = alice.open<mutex>("job");
  const signal_rain rain;
  const stopwatch watch;
  EXPECT_FALSE(lock.try_lock_for(700ms));
  EXPECT_GE(watch.elapsed_ms(), 700);
  EXPECT_LT(watch.elapsed_ms(), ms(700ms + slack));
}

TEST_F(wait_lengths, calls_to_a_silent_server_end_by_io_timeout_through_signals) {
  constexpr auto limit = 500ms;
  const test_client owner{redis.url(), {.io_timeout = limit}};
  auto lock = owner.open<mutex>("free");
  lease held = owner.open<mutex>("held").acquire();
  redis.freeze();
  const signal_rain rain;
  EXPECT_TRUE(gives_up_at(limit, [&] { return lock.try_lock(); }));
  EXPECT_TRUE(gives_up_at(limit, [&] { return held.verify(); }));
  EXPECT_TRUE(gives_up_at(limit, [&] { return held.extend(1min); }));
  EXPECT_TRUE(gives_up_at(limit, [&] { return held.fence(); }));
  EXPECT_TRUE(held.valid());
  const stopwatch watch;
  EXPECT_EQ(held.release(), release_result::unconfirmed);
  EXPECT_LT(watch.elapsed_ms(), ms(limit + slack));
}

struct deadlines : with_each_kind {};
REDLATCH_FOR_EACH_KIND(deadlines);

TEST_P(deadlines, a_waits_deadline_bounds_its_io) {
  const lock_ptr lock = test_client{redis.url(), {.io_timeout = 10s}}.make(GetParam(), "job");
  ASSERT_TRUE(is_free(*lock));
  redis.freeze();
  EXPECT_TRUE(gives_up_at(400ms, [&] { return take(*lock, 400ms); }));
}

TEST_P(deadlines, cancelling_ends_a_wait_on_a_silent_server) {
  const lock_ptr lock = test_client{redis.url(), {.io_timeout = 10s}}.make(GetParam(), "job");
  ASSERT_TRUE(is_free(*lock));
  redis.freeze();
  std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
  auto waiter = in_background([&] { return lock->acquire(stop.get_token()); });
  EXPECT_TRUE(still_waits(waiter));
  stop.request_stop();
  EXPECT_FALSE(still_waits(waiter, slack));
  redis.thaw();
  EXPECT_FALSE(waiter.get());
  EXPECT_TRUE(take(*rival).valid());
}

TEST_P(deadlines, an_endless_wait_gives_up_at_outage_timeout) {
  const lock_ptr lock = test_client{redis.url(), {.outage_timeout = 400ms}}.make(GetParam(), "job");
  ASSERT_TRUE(is_free(*lock));
  redis.kill();
  EXPECT_TRUE(gives_up_at(400ms, [&] { return lock->acquire(); }));
}

TEST_P(deadlines, a_client_that_never_reached_its_server_throws_at_once) {
  const reserved_port nobody;
  const lock_ptr lock = test_client{nobody.address()}.make(GetParam(), "job");
  EXPECT_TRUE(gives_up_at(0ms, [&] { return lock->acquire(); }));
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return take(*lock); }, nobody.address()));
}

}  // namespace
}  // namespace redlatch::test
