// Rare orders of events that could break a promise, each replayed step by step on a real server.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <future>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <redlatch/multi_mutex.hpp>
#include <redlatch/mutex.hpp>
#include <redlatch/redisson_mutex.hpp>
#include <redlatch/shared_mutex.hpp>

#include "faults/history.hpp"
#include "faults/tampering.hpp"
#include "support/eventually.hpp"

namespace redlatch::faults {
namespace {

class regression : public testing::Test {
 public:
  /// Answers as a Cluster does while the keys of a slot are on two nodes.
  void split_slot() {
    path.tamper([this](const command& words) {
      return is_script(words) && words[key_count_at] != "1"
                 ? reply{.type = reply_type::error, .text = "TRYAGAIN the slot is migrating"}
                 : path.pass_on(words);
    });
  }

  /// Returns when a key that was set for `ttl` now would have expired.
  void let_pass(std::chrono::milliseconds ttl) const {
    server.call({"SET", "timer", "", "PX", std::to_string(ttl.count())});
    EXPECT_TRUE(test::eventually([&] { return server.keys("timer").empty(); }));
  }

  test::server server;
  tampered_path path{server};
  basic_client<relay> locks = open_client({path.connection()});
};

TEST_F(regression, a_reader_that_entered_past_its_place_in_the_queue_keeps_its_time) {
  basic_shared_mutex<relay> lock{locks, "cache", {.ttl = 1h}};
  lease writing = lock.acquire();
  auto waiting = std::async(std::launch::async, [&] { return lock.acquire_shared(); });
  EXPECT_TRUE(test::eventually([&] { return !server.keys("*queue*").empty(); }));
  split_slot();
  writing.release();
  const lease reading = waiting.get();
  path.mend();

  EXPECT_EQ(lock.acquire_shared().release(), release_result::released);
  EXPECT_GT(std::chrono::milliseconds{server.call({"PTTL", "cache"}).integer}, 30min);
}

TEST_F(regression, a_fence_that_arrives_after_the_loss_is_never_given_out) {
  const lease held = basic_mutex<relay>{locks, "row", {.ttl = 1s, .auto_renew = false}}.acquire();
  path.tamper([&](const command& words) {
    reply answer = path.pass_on(words);
    EXPECT_TRUE(test::eventually([&] { return !held.valid(); }));
    return answer;
  });
  EXPECT_THROW(static_cast<void>(held.fence()), error);
  path.mend();
  EXPECT_THROW(static_cast<void>(held.fence()), error);
}

TEST_F(regression, a_late_copy_of_a_multi_acquire_does_not_undo_an_extension) {
  command acquire;
  path.tamper([&](const command& words) { return path.pass_on(acquire = words); });
  const lease held = basic_multi_mutex<relay>{locks, {"a", "b"}, {.ttl = 10min}}.acquire();
  path.mend();
  EXPECT_TRUE(held.extend(1h));

  server.call(acquire);
  EXPECT_GT(std::chrono::milliseconds{server.call({"PTTL", "a"}).integer}, 30min);
}

TEST_F(regression, an_acquire_that_lands_a_ttl_after_its_release_began_is_still_released) {
  const auto patient = open_client({path.connection()}, {.io_timeout = 1h});
  basic_mutex<relay> lock{patient, "job", {.ttl = 100ms}};
  std::atomic<bool> overdue = false;
  std::atomic<int> releases = 0;
  path.tamper([&](const command& words) {
    if (words.front() != "SET") {
      return releases++ == 0 ? tampered_path::unreachable(words) : path.pass_on(words);
    }
    EXPECT_TRUE(test::eventually([&] { return overdue.load(); }));
    // With no expiry, only a release can remove it.
    return path.pass_on({"SET", words[1], words[2]});
  });
  EXPECT_THROW(static_cast<void>(lock.try_acquire_for(1ms)), error);
  let_pass(100ms);
  overdue = true;

  EXPECT_TRUE(test::eventually([&] { return releases > 1 && server.keys().empty(); }));
  path.mend();
}

TEST_F(regression, an_extension_that_ran_unanswered_is_released_after_a_long_outage) {
  lease held = basic_mutex<relay>{locks, "job", {.ttl = 1s, .auto_renew = false}}.acquire();
  path.tamper([&](const command& words) {
    static_cast<void>(path.pass_on(words));
    return reply{.type = reply_type::unknown, .text = "no reply"};
  });
  EXPECT_THROW(held.extend(1h), error);
  path.tamper(tampered_path::unreachable);
  held.release();
  let_pass(1200ms);
  EXPECT_EQ(server.keys().size(), 1);
  path.mend();
  EXPECT_TRUE(test::eventually([&] { return server.keys().empty(); }));
}

TEST_F(regression, a_renewal_is_not_sent_again_behind_a_release_under_min_hold) {
  lease held = basic_mutex<relay>{locks, "tick", {.ttl = 6s, .min_hold = 4s}}.acquire();
  std::atomic<int> renewals = 0;
  path.tamper([&](const command& words) {
    if (words[key_count_at] != "1" || renewals++ > 0) {
      return path.pass_on(words);
    }
    EXPECT_TRUE(test::eventually([&] { return locks.stats().current_holds == 0; }));
    return reply{.type = reply_type::error, .text = "NOSCRIPT No matching script"};
  });
  EXPECT_TRUE(test::eventually([&] { return renewals > 0; }));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_LT(locks.inspect("tick").time_left, 3s);
  path.mend();
}

TEST_F(regression, an_unanswered_waiter_with_no_queue_does_not_block_the_one_ahead_of_it) {
  constexpr std::size_t token_at = key_count_at + 4;
  server.call({"HSET", "job", "another holder", "1"});
  basic_redisson_mutex<relay> lock{locks, "job", {.ttl = 1h}};
  std::string first;
  path.tamper([&](const command& words) {
    EXPECT_TRUE(test::eventually([&] { return locks.stats().attempts == 2; }));
    first = first.empty() ? words.at(token_at) : first;
    if (words.size() == token_at + 1 || words.at(token_at) == first) {
      return path.pass_on(words);
    }
    server.call({"HDEL", "job", "another holder"});
    static_cast<void>(path.pass_on(words));
    return reply{.type = reply_type::unknown, .text = "no reply"};
  });
  std::atomic<bool> won = false;
  {
    const auto wait = [&](const std::stop_token& stop) {
      if (lock.acquire(stop)) {
        won = true;
      }
    };
    const std::array waiters{std::jthread{wait}, std::jthread{wait}};
    EXPECT_TRUE(test::eventually([&] { return won.load(); }));
  }
  path.mend();
}

// Sending each several times over kept a slow server from ever catching up.
TEST_F(regression, unanswered_releases_are_repeated_in_turn) {
  constexpr std::size_t sampled = 32;
  std::vector<lease> held(2 * sampled);
  for (std::size_t index = 0; index < held.size(); ++index) {
    held[index] = basic_mutex<relay>{locks, std::to_string(index), {.ttl = 1h}}.acquire();
  }
  std::atomic<bool> sampling = false;
  std::atomic<std::size_t> sent = 0;
  std::set<std::string> keys;
  path.tamper([&](const command& release) {
    if (sampling && sent++ < sampled) {
      keys.insert(release[key_count_at + 1]);
    }
    return reply{.type = reply_type::unknown, .text = "too slow"};
  });
  held.clear();
  sampling = true;
  EXPECT_TRUE(test::eventually([&] { return sent >= sampled; }));
  path.mend();

  EXPECT_EQ(keys.size(), sampled);
  EXPECT_TRUE(test::eventually([&] { return server.keys().empty(); }));
}

}  // namespace
}  // namespace redlatch::faults
