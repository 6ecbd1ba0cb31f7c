// The holder hears first, also when thousands of holds end together and their callbacks are slow.

#include <atomic>
#include <deque>
#include <filesystem>
#include <latch>

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct many_stop_tokens : testing::Test {
  static long long wall_clock_ms() {
    return ms(std::chrono::system_clock::now().time_since_epoch());
  }

  static long long thread_count() {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
  }

  /// Takes the names from 0. Each stop callback notes the time and then runs `work`.
  void hold(std::size_t count, const std::function<void()>& work, const client_options& with = {}) {
    const test_client owner{wire.url(), with};
    fired_at.resize(count);
    held = hold_numbered_names(owner, count, 3s);
    for (std::size_t index = 0; index < count; ++index) {
      callbacks.emplace_back(held[index].stop_token(), [this, index, work] {
        fired_at[index] = wall_clock_ms();
        ++fired;
        work();
      });
    }
  }

  /// Cuts the server off, and compares each token's time with the time at which its key expires.
  void expect_all_fire_before_their_keys_expire() {
    wire.black_hole();
    const auto expiries = redis.call({"EVAL", R"lua(
local expiries = {}
for index = 1, tonumber(ARGV[1]) do
  local time = redis.call('TIME')
  expiries[index] = time[1] * 1000 + math.floor(time[2] / 1000) + redis.call('PTTL', index - 1)
end
return expiries)lua",
                                      "0", std::to_string(held.size())});
    ASSERT_TRUE(eventually([&] { return fired == held.size(); })) << fired << " have fired";
    long long latest = std::numeric_limits<long long>::min();
    for (std::size_t index = 0; index < held.size(); ++index) {
      latest = std::max(latest, fired_at[index] - expiries.elements.at(index).integer);
    }
    // A busy machine may hold any thread up. The benchmark `stop_tokens` allows no slack.
    EXPECT_LT(latest, slack.count());
  }

  void TearDown() override {
    unblock.count_down();
    wire.heal();
    callbacks.clear();
    held.clear();
  }

  server redis;
  proxy wire{redis.port()};
  std::latch unblock{1};
  std::vector<long long> fired_at;
  std::atomic<std::size_t> fired = 0;
  std::vector<lease> held;
  std::deque<std::stop_callback<std::function<void()>>> callbacks;
};

TEST_F(many_stop_tokens, fire_in_time_with_10000_short_callbacks_and_a_listener_that_blocks) {
  hold(10'000, [] { std::this_thread::sleep_for(500us); },
       {.on_event = [this](const event&) { unblock.wait(); }});
  expect_all_fire_before_their_keys_expire();
}

TEST_F(many_stop_tokens, fire_in_time_with_200_callbacks_that_block) {
  hold(200, [this] { unblock.wait(); });
  expect_all_fire_before_their_keys_expire();
}

TEST_F(many_stop_tokens, get_at_most_256_threads_and_the_rest_fire_when_one_is_free) {
  std::latch go_on{1};
  hold(1000, [&] { go_on.wait(); });
  const long long before = thread_count();
  wire.black_hole();
  EXPECT_TRUE(eventually([&] { return std::ranges::none_of(held, &lease::valid); }));
  EXPECT_TRUE(throughout(300ms, [&] { return thread_count() - before <= 256; }));
  go_on.count_down();
  EXPECT_TRUE(eventually([&] { return fired == held.size(); }));
  EXPECT_TRUE(eventually([&] { return thread_count() <= before + 1; }));
  callbacks.clear();
}

}  // namespace
}  // namespace redlatch::test
