// Orders of events in which the simulation found the engine at fault.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct rare_schedules : two_clients {
  /// Makes two of three nodes busy, so that an acquire gets the first vote alone.
  void split_the_nodes() {
    for (const std::size_t index : {1U, 2U}) {
      servers.at(index).call({"SET", "job", "another", "PX", "60000"});
    }
  }
};

TEST_F(rare_schedules, a_pause_of_the_process_does_not_lengthen_the_pause_after_a_split_vote) {
  engine& client = connect({}, 3);
  split_the_nodes();
  auto& wait = client.acquire(client.define("job"));
  run_for(round_trip / 2);
  client.paused = true;
  run_for(5s);
  for (fake_server& each : servers) {
    each.call({"DEL", "job"});
  }
  client.paused = false;
  EXPECT_LE(finish(wait).took, 5s + detail::poll_interval + (10 * round_trip));
}

TEST_F(rare_schedules, a_redlock_node_that_was_busy_for_its_info_is_asked_for_it_again) {
  servers[2].down = true;
  for (const bool only_info : {false, true}) {
    engine& client = connect({}, 3);
    redis().intercept = [this, only_info, busy_until = now + 100ms](const command& words) {
      const bool busy = now < busy_until && (!only_info || words[0] == "INFO");
      return busy ? std::optional{detail::testing::error_reply("BUSY")} : std::nullopt;
    };
    const auto& wait = finish(client.acquire(client.define(only_info ? "a" : "b"), 5s));
    EXPECT_TRUE(wait.value) << wait.error.value_or(detail::failure{}).text;
  }
}

TEST_F(rare_schedules, a_refused_info_costs_nothing_without_the_restart_guard) {
  engine& client = connect({.restart_guard = false}, 3);
  servers[2].down = true;
  redis().intercept = [](const command& words) {
    const reply refusal = detail::testing::error_reply("ERR INFO is unavailable");
    return words[0] == "INFO" ? std::optional{refusal} : std::nullopt;
  };
  EXPECT_TRUE(finish(client.acquire(client.define("job"), 0s)).value);
}

TEST_F(rare_schedules, a_try_over_redlock_does_not_pause_past_its_deadline) {
  engine& client = connect({.io_timeout = 100ms}, 3);
  split_the_nodes();
  auto& attempt = client.acquire(client.define("job", {.fenced = true}), 0s);
  for (fake_server& each : servers) {
    each.frozen = true;
  }
  run_for(90ms);
  for (fake_server& each : servers) {
    each.frozen = false;
  }
  EXPECT_LE(finish(attempt).took, 100ms);
  EXPECT_EQ(attempt.code(), std::nullopt);
}

TEST_F(rare_schedules, a_second_try_after_an_own_release_stays_within_the_deadline) {
  const hold_ptr held = take(alice, alices);
  bob.acquire(bobs);
  run_for(10ms);
  detail::start_release(alice.core, held);
  auto& wait = alice.acquire(alices, 200ms);
  run_for(200ms + (round_trip / 2));
  redis().frozen = true;
  EXPECT_LE(finish(wait).took, first_attempt_time + cleanup_time);
  EXPECT_EQ(wait.code(), std::nullopt);
}

TEST_F(rare_schedules, the_next_waiter_takes_over_the_look_of_one_that_gives_up) {
  const hold_ptr held = take(alice, alice.define("job", {}, kind::writer));
  const spec_ptr reader = bob.define("job", {}, kind::reader);
  auto& first = bob.acquire(reader);
  auto& second = bob.acquire(reader);
  run_for(10ms);
  redis().drops_messages = true;
  finish(alice.release(held));
  // Both have been granted the lock, and the first is cancelled while it asks.
  run_until([&] { return redis().ttl("job") > 2000; }, 1s);
  detail::cancel(first.handle);
  run_for(10ms);
  EXPECT_TRUE(first.done && !first.value);
  EXPECT_TRUE(second.value);
}

TEST_F(rare_schedules, a_detach_leaves_the_queue_of_a_node_that_refused_the_hold) {
  engine& client = connect({}, 3);
  for (fake_server& each : servers) {
    each.call({"SET", "job", "another", "PX", &each == &redis() ? "60000" : "100"});
  }
  const hold_ptr held = take(client, client.define("job"));
  ASSERT_EQ(queued("job"), 1);
  finish(client.start<std::string>(
      [&](auto done) { detail::start_detach(client.core, held, std::move(done)); }));
  run_for(10ms);
  EXPECT_EQ(queued("job"), 0);
}

TEST_F(rare_schedules, a_long_retry_delay_does_not_put_off_a_grant_over_redlock) {
  engine& holder = connect({}, 3);
  engine& client = connect({}, 3);
  servers[0].down = true;
  const hold_ptr held = take(holder, holder.define("job", {.ttl = 60s}));
  run_for(5ms);
  servers[0].down = false;
  auto& wait = client.acquire(client.define("job", {.retry = {.max_delay = 30s}}));
  run_for(15s);
  finish(holder.release(held));
  const auto released_at = now;
  ASSERT_TRUE(finish(wait).value);
  EXPECT_LE(now - released_at, detail::poll_interval + round_trip);
}

TEST_F(rare_schedules, a_multi_mutex_takes_names_that_are_free_on_different_majorities) {
  engine& client = connect({}, 3);
  servers[0].call({"SET", "x", "orphan", "PX", "8000"});
  servers[1].call({"SET", "y", "orphan", "PX", "8000"});
  const auto& result = finish(client.acquire(client.define_all({"x", "y"})));
  ASSERT_TRUE(result.value);
  EXPECT_LE(result.took, 10ms);
  run_for(1min);
  EXPECT_TRUE(stands(result.value));
}

TEST_F(rare_schedules, a_multi_mutex_does_so_too_while_a_node_is_down) {
  engine& client = connect({}, 5);
  servers[0].call({"SET", "x", "orphan", "PX", "8000"});
  servers[1].call({"SET", "y", "orphan", "PX", "8000"});
  servers[4].down = true;
  EXPECT_LE(finish(client.acquire(client.define_all({"x", "y"}))).took, 10ms);
}

}  // namespace
}  // namespace redlatch::machines
