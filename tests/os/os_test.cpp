// What the engine expects of each back end of detail/os.

#include <fcntl.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <memory>
#include <set>
#include <thread>

#include <redlatch/detail/os/poll.hpp>
#include <redlatch/detail/os/random.hpp>
#include <redlatch/detail/os/semaphore.hpp>
#include <redlatch/detail/os/socket.hpp>
#include <redlatch/detail/os/steady_condition.hpp>
#include <redlatch/detail/os/wakeup_fd.hpp>

namespace redlatch::detail {
namespace {

using namespace std::chrono_literals;

bool becomes_readable(const wakeup_fd& wakeup, std::chrono::nanoseconds timeout) {
  std::array<pollfd, 1> watched{{{wakeup.descriptor(), POLLIN, 0}}};
  return poll_descriptors(watched, timeout) && watched[0].revents == POLLIN;
}

bool is_private_and_never_blocks(int number) {
  return ::fcntl(number, F_GETFD) == FD_CLOEXEC && (::fcntl(number, F_GETFL) & O_NONBLOCK) != 0;
}

TEST(os, one_drain_takes_any_number_of_wake_ups) {
  const wakeup_fd wakeup;
  EXPECT_TRUE(is_private_and_never_blocks(wakeup.descriptor()));
  for (const int signals : {1, 32, 100'000}) {
    EXPECT_FALSE(becomes_readable(wakeup, 0s));
    for (int sent = 0; sent < signals; ++sent) {
      wakeup.signal();
    }
    EXPECT_TRUE(becomes_readable(wakeup, 0s)) << signals;
    wakeup.drain();
  }
  EXPECT_FALSE(becomes_readable(wakeup, 0s));
}

TEST(os, a_wake_up_ends_a_wait_of_any_length) {
  const wakeup_fd wakeup;
  const std::jthread other{[&] { wakeup.signal(); }};
  EXPECT_TRUE(becomes_readable(wakeup, 24h * 365));
}

TEST(os, timed_waits_never_end_early) {
  const wakeup_fd silent;
  std::mutex mutex;
  std::unique_lock held{mutex};
  steady_condition condition;
  for (const auto timeout : {10us, 1500us}) {
    auto start = time_since_boot();
    EXPECT_FALSE(becomes_readable(silent, timeout));
    EXPECT_GE(time_since_boot() - start, timeout);

    start = time_since_boot();
    condition.wait_for(held, timeout, [] { return false; });
    EXPECT_GE(time_since_boot() - start, timeout);
  }
}

TEST(os, a_semaphore_counts_and_may_be_destroyed_by_the_sleeper) {
  thread_semaphore counting;
  counting.post();
  counting.post();
  counting.wait();
  EXPECT_TRUE(counting.try_wait());
  EXPECT_FALSE(counting.try_wait());

  for (int round = 0; round < 200; ++round) {
    auto semaphore = std::make_unique<thread_semaphore>();
    const std::jthread other{[target = semaphore.get()] { target->post(); }};
    semaphore->wait();
    semaphore.reset();
  }
}

TEST(os, a_socket_is_private_never_blocks_and_raises_no_signal) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, stream_socket, 0, ends.data()), 0);
  const descriptor ours = own_socket(ends[0]);
  EXPECT_TRUE(is_private_and_never_blocks(ours.get()));
  ::close(ends[1]);
  EXPECT_EQ(send_some(ours, "x").error, EPIPE);
}

TEST(os, random_numbers_do_not_repeat_across_refills) {
  entropy source;
  std::set<std::uint64_t> seen;
  for (int drawn = 0; drawn < 1000; ++drawn) {
    seen.insert(source.draw());
  }
  EXPECT_EQ(seen.size(), 1000U);
}

}  // namespace
}  // namespace redlatch::detail
