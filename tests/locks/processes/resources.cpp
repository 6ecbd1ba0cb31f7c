// The threads and descriptors that a client uses, and gives back.

#include <fcntl.h>

#include <filesystem>
#include <set>

#include "locks/harness/fixtures.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {
namespace {

std::set<int> numbers_in(const char* directory) {
  std::set<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator{directory}) {
    numbers.insert(std::stoi(entry.path().filename()));
  }
  return numbers;
}

std::set<int> thread_ids() { return numbers_in("/proc/self/task"); }

std::set<int> open_descriptors() {
  auto numbers = numbers_in("/proc/self/fd");
  // The listing had one of its own.
  std::erase_if(numbers, [](int number) { return ::fcntl(number, F_GETFD) < 0; });
  return numbers;
}

/// How many of `now` were not there `before`.
std::size_t count_new(const std::set<int>& now, const std::set<int>& before) {
  return static_cast<std::size_t>(
      std::ranges::count_if(now, [&](int number) { return !before.contains(number); }));
}

struct resources : in_each_setting {
  /// Makes the client connect, subscribe and watch a deadline.
  static void use_everything(const test_client& owner) {
    auto lock = owner.open<mutex>("job");
    const lease held = lock.acquire();
    EXPECT_FALSE(held.stop_token().stop_requested());
    EXPECT_FALSE(once_answered([&] { return lock.try_acquire_for(50ms); }));
  }
};
REDLATCH_FOR_EACH_SETTING(resources);

TEST_P(resources, a_client_leaves_no_thread_or_descriptor_and_lets_no_program_inherit_one) {
  const auto threads = thread_ids();
  const auto descriptors = open_descriptors();
  {
    const test_client owner{place.url()};
    use_everything(owner);
    EXPECT_GT(count_new(thread_ids(), threads), 0);
    EXPECT_GT(count_new(open_descriptors(), descriptors), 0);
    for (const int number : open_descriptors()) {
      EXPECT_TRUE(descriptors.contains(number) || ::fcntl(number, F_GETFD) != 0) << number;
    }
  }
  EXPECT_TRUE(eventually([&] { return count_new(thread_ids(), threads) == 0; }));
  EXPECT_EQ(count_new(open_descriptors(), descriptors), 0);
}

TEST_P(resources, threads_do_not_grow_with_locks_holds_or_nodes) {
  const auto before = thread_ids();
  const test_client owner{place.url()};
  use_everything(owner);
  const auto running = thread_ids();
  EXPECT_LE(count_new(running, before), 3);

  std::vector<lease> held;
  for (std::size_t index = 0; index < 90; ++index) {
    const kind of = every_kind.at(index % every_kind.size());
    if (GetParam().supports(of)) {
      held.push_back(owner.make(of, std::to_string(index), {.ttl = 2 * short_ttl})->acquire());
      EXPECT_FALSE(held.back().stop_token().stop_requested());
    }
  }
  EXPECT_TRUE(renews(owner, held.size()));
  EXPECT_EQ(count_new(thread_ids(), running), 0);
}

using closing = on_one_server;

TEST_F(closing, the_last_handle_does_not_hang_on_a_silent_server) {
  auto owner = std::make_unique<test_client>(redis.url("io_timeout=10s"));
  lock_ptr lock = owner->make(kind::mutex, "job");
  std::thread{[&] { lock->lock(); }}.join();
  redis.freeze();
  const stopwatch watch;
  lock.reset();
  owner.reset();
  EXPECT_LT(watch.elapsed_ms(), ms(1s + slack));
}

}  // namespace
}  // namespace redlatch::test
