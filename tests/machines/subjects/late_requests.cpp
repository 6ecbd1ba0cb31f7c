// A request that arrives late brings back no hold that has ended, and leaves no lock idle.

#include <redlatch/detail/lock/claim_op.hpp>
#include <redlatch/detail/lock/guarded_checks.hpp>
#include <redlatch/detail/lock/guarded_op.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct late_requests : two_clients {
  /// The next command, after `skip` others, gets no answer. It is kept, and runs at `arrive`.
  void delay_next_command(const reply& instead = {.type = reply_type::unknown}, int skip = 0) {
    redis().intercept = [this, instead, skip](const command& words) mutable {
      if (skip-- != 0) {
        return std::optional<reply>{};
      }
      delayed.push_back(words);
      return std::optional{instead};
    };
  }

  /// From now on, scripts with several keys are refused as they are during a slot migration.
  void begin_migration() {
    redis().intercept = [](const command& words) -> std::optional<reply> {
      if (words[0].starts_with("EVAL") && words[2] != "1") {
        return reply{.type = reply_type::error, .text = "TRYAGAIN the slot is migrating"};
      }
      return std::nullopt;
    };
  }

  void arrive() {
    for (const command& words : delayed) {
      redis().call(words);
    }
  }

  /// Delays a write of the hold until the hold has ended and a rival has had the lock. The acquire
  /// that was delayed before it then arrives first.
  void expect_late_write_is_refused(const hold_ptr& held) {
    ASSERT_TRUE(held);
    EXPECT_EQ(redis().get("job"), alice.token(held));
    delay_next_command();
    const auto batch = detail::checked_batch(alice.core.nodes, *held->spec, {{"INCR", "n"}});
    detail::start_execute(alice.core, held, batch, [](const auto&) {});
    run_for(0ms);
    alice.paused = true;
    finish(bob.release(take(bob, bobs)));
    ASSERT_EQ(delayed.size(), 2U);
    arrive();
    ASSERT_TRUE(redis().has("job"));
    EXPECT_FALSE(redis().has("n"));
  }

  /// Lets the delayed request arrive, and put its token on the key for a whole ttl.
  void expect_orphan_is_removed(pending<hold_ptr>& wait) {
    arrive();
    ASSERT_GT(redis().ttl("job"), 29s / 1ms);
    run_for(2s);
    EXPECT_TRUE(wait.value);
  }

  /// Alice's hold is handed over, and its first extension is delayed.
  hold_ptr take_with_a_late_extension(const lock_options& options) {
    const hold_ptr earlier = take(bob, bobs);
    auto& wait = alice.acquire(alice.define("job", options));
    run_for(10ms);
    delay_next_command({.type = reply_type::unknown}, 1);
    bob.release(earlier);
    run_for(100ms);
    return wait.value;
  }

  std::vector<command> delayed;
};

TEST_F(late_requests, cannot_bring_back_the_hold_of_a_try) {
  delay_next_command();
  expect_late_write_is_refused(finish(alice.acquire(alices, 0s)).value);
}

TEST_F(late_requests, cannot_bring_back_the_hold_of_a_script_that_was_sent_again) {
  delay_next_command();
  expect_late_write_is_refused(take(alice, alice.define("job", {.fenced = true})));
}

TEST_F(late_requests, cannot_bring_back_a_hold_that_was_handed_over) {
  const hold_ptr first = take(bob, bobs);
  delay_next_command();
  auto& wait = alice.acquire(alices);
  run_for(10ms);
  bob.release(first);
  expect_late_write_is_refused(finish(wait).value);
}

TEST_F(late_requests, cannot_bring_back_the_hold_of_several_names) {
  delay_next_command();
  const spec_ptr both = alice.define_all({"job", "other"});
  expect_late_write_is_refused(finish(alice.acquire(both, 0s)).value);
}

TEST_F(late_requests, cannot_bring_back_the_hold_of_a_claim) {
  delay_next_command();
  const auto& claim = finish(alice.start<detail::claim_reply>(
      [&](auto done) { detail::start_claim(alice.core, alices, {"", 1h, 0s}, std::move(done)); }));
  expect_late_write_is_refused(claim.value.hold);
}

TEST_F(late_requests, include_those_that_a_proxy_has_answered_with_its_own_error) {
  delay_next_command({.type = reply_type::error, .text = "ERR upstream timed out"});
  expect_late_write_is_refused(take(alice, alices));
}

TEST_F(late_requests, one_of_a_short_wait_leaves_later_waiters_in_the_queue) {
  take(bob, bobs);
  finish(alice.acquire(alices, 50ms));
  delay_next_command();
  finish(alice.acquire(alices, 1ms));
  alice.acquire(alices);
  run_for(10ms);
  ASSERT_EQ(queued("job"), 1);
  arrive();
  EXPECT_EQ(queued("job"), 2);
}

TEST_F(late_requests, an_entry_that_a_migration_left_is_remembered_past_a_slow_answer) {
  const hold_ptr first = take(alice, alices);
  auto& wait = bob.acquire(bob.define("job", {.ttl = 300ms}));
  run_for(10ms);
  begin_migration();
  finish(alice.release(first));
  run_until([&] { return redis().has("job"); }, 1s);
  const std::string token = redis().get("job");
  bob.paused = true;
  redis().intercept = nullptr;
  redis().call({"PEXPIRE", "job", "1000"});  // As if the request had been slow on its way there.
  run_for(310ms);
  bob.paused = false;
  EXPECT_NE(bob.token(finish(wait).value), token);
  run_for(10ms);
  EXPECT_EQ(queued("job"), 0);
}

TEST_F(late_requests, cost_a_waiter_no_place_in_the_queue) {
  const hold_ptr first = take(bob, bobs);
  delay_next_command();
  auto& early = alice.acquire(alices);
  run_for(10ms);
  const auto& later = bob.acquire(bobs);
  run_for(10ms);
  bob.release(first);
  EXPECT_TRUE(finish(early).value);
  EXPECT_FALSE(later.done);
}

TEST_F(late_requests, do_not_hide_from_the_other_waiters_that_the_queue_was_lost) {
  take(bob, bobs);
  for (int count = 0; count < 3; ++count) {
    alice.acquire(alices);
  }
  run_for(1s);
  redis().call({"DEL", detail::companion("job", "queue")});
  // The first request that queues a waiter again loses its answer.
  redis().intercept = [this](const command& words) -> std::optional<reply> {
    if (queued("job") > 0) {
      return std::nullopt;
    }
    const reply answer = redis().call(words);
    return queued("job") == 0 ? answer : reply{.type = reply_type::unknown};
  };
  run_for(2s);
  EXPECT_EQ(queued("job"), 3);
}

TEST_F(late_requests, of_a_queued_waiter_leave_no_lock_idle_that_has_expired) {
  take(bob, bob.define("job", {.ttl = 1234ms, .auto_renew = false}));
  delay_next_command();
  auto& wait = alice.acquire(alices);
  while (redis().has("job")) {
    run_for(1ms);
  }
  expect_orphan_is_removed(wait);
}

TEST_F(late_requests, of_a_second_waiter_with_no_queue_leave_no_lock_idle) {
  engine& carol = connect({.hand_over = false});
  const spec_ptr lock = carol.define("job");
  const hold_ptr held = take(bob, bobs);
  delay_next_command({.type = reply_type::unknown}, 1);
  auto& first = carol.acquire(lock);
  carol.acquire(lock);
  run_for(1s);
  bob.release(held);
  run_for(0ms);
  expect_orphan_is_removed(first);
}

TEST_F(late_requests, to_renew_do_not_undo_a_release_under_min_hold) {
  const hold_ptr held = take_with_a_late_extension({.min_hold = 1s});
  ASSERT_EQ(finish(alice.release(held)).value, release_result::released);
  ASSERT_LE(redis().ttl("job"), 1000);
  expect_orphan_is_removed(bob.acquire(bobs));
}

TEST_F(late_requests, to_renew_do_not_undo_a_commit_under_min_hold) {
  const hold_ptr held = take_with_a_late_extension({.min_hold = 1s});
  const auto batch = detail::checked_batch(alice.core.nodes, *held->spec, {{"INCR", "n"}});
  finish(alice.start<std::vector<reply>>(
      [&](auto done) { detail::start_commit(alice.core, held, batch, std::move(done)); }));
  ASSERT_LE(redis().ttl("job"), 1000);
  expect_orphan_is_removed(bob.acquire(bobs));
}

TEST_F(late_requests, a_waiter_that_gets_in_during_a_migration_keeps_no_entry) {
  const hold_ptr first = take(alice, alices);
  auto& wait = bob.acquire(bobs);
  run_for(10ms);
  begin_migration();
  finish(alice.release(first));
  const hold_ptr held = finish(wait).value;
  run_for(10ms);
  EXPECT_EQ(queued("job"), 0);
  EXPECT_EQ(redis().get("job"), bob.token(held));
}

TEST_F(late_requests, a_waiter_that_came_during_a_migration_is_queued_after_it) {
  take(alice, alices);
  bob.acquire(bobs);
  run_for(10ms);
  begin_migration();
  bob.acquire(bobs);
  run_for(10ms);
  ASSERT_EQ(queued("job"), 1);
  redis().intercept = nullptr;
  run_for(2 * detail::poll_interval);
  EXPECT_EQ(queued("job"), 2);
}

TEST_F(late_requests, a_migration_does_not_make_every_waiter_poll) {
  take(alice, alices);
  const spec_ptr fenced = bob.define("job", {.fenced = true});
  for (int index = 0; index < 100; ++index) {
    bob.acquire(fenced);
  }
  run_for(1s);
  // Only the fence counter has moved, so an acquire fails where the routine poll does not.
  redis().intercept = [](const command& words) {
    const bool apart = words[0].starts_with("EVAL") && words[2] == "4";
    return apart ? std::optional{detail::testing::error_reply("TRYAGAIN")} : std::nullopt;
  };
  bob.acquire(fenced);
  run_for(1s);
  EXPECT_LT(requests_during([&] { run_for(5s); }), 100U);
}

TEST_F(late_requests, slow_answers_do_not_end_the_repeats_of_a_release_before_the_minute) {
  for (auto latency = 1ms; latency < 1900ms; latency += 40ms) {
    const std::string name = std::to_string(latency.count());
    delayed.clear();
    delay_next_command();
    auto& wait = alice.acquire(alice.define(name));
    run_for(0ms);
    redis().latency = latency;
    detail::cancel(wait.handle);
    run_for(59900ms);
    arrive();
    ASSERT_TRUE(redis().has(name));
    run_for(15s);
    ASSERT_FALSE(redis().has(name)) << name;
    run_for(15s);
    redis().latency = round_trip;
  }
}

// The server that a slot migrates to runs a script of several keys only if it has all of them.
TEST_F(late_requests, a_waiter_wins_during_a_migration_although_its_queue_has_moved) {
  take(bob, bob.define("job", {.ttl = 1s, .auto_renew = false}));
  auto& wait = alice.acquire(alices, 10s);
  run_for(10ms);
  redis().intercept = [this](const command& words) -> std::optional<reply> {
    const bool has_several_keys = words[0].starts_with("EVAL") && words[2] != "1";
    const auto is_there = [this](const std::string& key) { return redis().has(key); };
    if (has_several_keys &&
        !std::ranges::all_of(std::span{words}.subspan(3, std::stoul(words[2])), is_there)) {
      return reply{.type = reply_type::error, .text = "TRYAGAIN the slot is migrating"};
    }
    return std::nullopt;
  };
  EXPECT_TRUE(finish(wait).value);
  EXPECT_LT(wait.took, 2s);
}

}  // namespace
}  // namespace redlatch::machines
