// The promises on a server that is far away, in an outage that is partial, and under bursts.

#include <redlatch/detail/lock/expiry_queue.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

using pressure = two_clients;

TEST_F(pressure, a_short_wait_on_a_far_server_that_said_busy_is_no_error) {
  take(bob, bobs);
  redis().latency = 160ms;
  for (const auto timeout : {10ms, 300ms}) {
    const auto& wait = finish(alice.acquire(alices, timeout));
    EXPECT_FALSE(wait.value);
    EXPECT_EQ(wait.code(), std::nullopt);
    run_for(2s);
  }
}

TEST_F(pressure, a_try_does_not_wait_for_releases_that_began_after_it) {
  const spec_ptr pool = alice.define("pool", {}, kind::semaphore, 20);
  const spec_ptr bobs_pool = bob.define("pool", {}, kind::semaphore, 20);
  std::vector<hold_ptr> permits(20);
  for (hold_ptr& each : permits) {
    each = take(alice, pool);
  }
  for (int index = 0; index < 20; ++index) {
    bob.acquire(bobs_pool);
  }
  run_for(10ms);
  detail::start_release(alice.core, permits.front());
  const auto& tried = alice.acquire(pool, 0s);
  for (std::size_t index = 1; index < permits.size(); ++index) {
    run_for(round_trip / 2);
    detail::start_release(alice.core, permits[index]);
  }
  ASSERT_TRUE(tried.done);
  EXPECT_LE(tried.took, 2 * round_trip);
}

TEST_F(pressure, a_multi_mutex_gives_up_at_outage_timeout_when_only_its_script_fails) {
  engine& client = connect({.outage_timeout = 2s});
  redis().intercept = [](const command& words) {
    const bool all = words[0].starts_with("EVAL") && words[2] == "2";
    return all ? std::optional{detail::testing::error_reply("ERR rate limit")} : std::nullopt;
  };
  auto& wait = client.acquire(client.define_all({"job", "other"}));
  EXPECT_LT(requests_during([&] { run_for(2500ms); }), 150U);
  EXPECT_EQ(wait.code(), errc::unavailable);
  EXPECT_GE(wait.took, 2s);
  EXPECT_EQ(redis().call({"DBSIZE"}).integer, 0);
}

TEST_F(pressure, a_wait_that_outlasts_outages_starts_over_also_beside_a_later_waiter) {
  finish(alice.release(take(alice, alices)));
  redis().down = true;
  const spec_ptr patient = alice.define("job", {.outlast_outages = true});
  alice.acquire(patient);
  run_for(20s);
  alice.acquire(patient);
  run_for(25s);
  EXPECT_EQ(alice.core.metrics.snapshot().errors, 1U);
}

TEST_F(pressure, outage_timeout_also_ends_the_waits_that_a_full_window_holds_up) {
  engine& client = connect({.scripting = false});
  finish(client.release(take(client, client.define("job"))));
  redis().frozen = true;
  std::vector<const pending<hold_ptr>*> waits(600);
  for (std::size_t index = 0; index < waits.size(); ++index) {
    waits[index] = &client.acquire(client.define(std::to_string(index)));
  }
  run_for(1min);
  for (const auto* wait : waits) {
    ASSERT_EQ(wait->code(), errc::unavailable);
    ASSERT_GE(wait->took, 30s);
    ASSERT_LE(wait->took, 32s + cleanup_time);
  }
}

TEST_F(pressure, acquires_of_several_names_wait_for_room_in_the_window_too) {
  finish(alice.release(take(alice, alices)));
  redis().frozen = true;
  const auto take_two = [&](int index, clock::duration timeout) -> auto& {
    const std::string name = std::to_string(index);
    return alice.acquire(alice.define_all({name + "a", name + "b"}), timeout);
  };
  for (int index = 3; index < 2100; ++index) {
    take_two(index, forever);
  }
  auto& tried = take_two(0, 0s);
  auto& cancelled = take_two(1, forever);
  auto& last = take_two(2, forever);
  EXPECT_EQ(alice.core.nodes.loop.open_requests(), 1024U);
  detail::cancel(cancelled.handle);
  EXPECT_TRUE(cancelled.done && !cancelled.value);
  EXPECT_EQ(finish(tried).code(), errc::unavailable);
  EXPECT_EQ(tried.took, 2s);
  redis().frozen = false;
  EXPECT_TRUE(finish(last).value);
}

TEST_F(pressure, waiters_for_redisson_locks_share_their_polls) {
  for (int index = 0; index < 200; ++index) {
    const std::string name = std::to_string(index);
    take(alice, alice.define(name, {.ttl = 1h}, kind::redisson_mutex));
    bob.acquire(bob.define(name, {}, kind::redisson_mutex));
  }
  run_for(2s);
  EXPECT_LT(requests_during([&] { run_for(5s); }), 200U);
}

TEST_F(pressure, grants_that_come_together_are_extended_together) {
  const hold_ptr writer = take(alice, alice.define("job", {}, kind::writer));
  const spec_ptr reader = bob.define("job", {}, kind::reader);
  for (int index = 1; index < 300; ++index) {
    bob.acquire(reader);
  }
  auto& last = bob.acquire(reader);
  run_for(50ms);
  alice.release(writer);
  EXPECT_EQ(requests_during([&] { finish(last); }), 3U);
  bob.paused = true;
  run_for(10s);
  EXPECT_EQ(redis().call({"ZCARD", "job"}).integer, 301);
}

struct turn_taker final : detail::window_user {
  explicit turn_taker(std::function<void()> given) : action{std::move(given)} {}
  void on_turn() override { action(); }

  std::function<void()> action;
};

TEST_F(pressure, requests_that_confirm_grants_go_first_but_are_limited_too) {
  using enum detail::acquire_priority;
  detail::acquire_window window{true};
  int open = 0;
  for (; window.admits(granted); ++open) {
    window.on_sent();
  }
  EXPECT_EQ(open, 2048);
  std::vector<detail::acquire_priority> order;
  for (const auto level : {background, normal, granted}) {
    window.wait(level, std::make_shared<turn_taker>([&, level] { order.push_back(level); }));
  }
  window.make_room();
  EXPECT_THAT(order, ::testing::ElementsAre(granted));
  while (--open > 0) {
    window.make_room();
  }
  EXPECT_THAT(order, ::testing::ElementsAre(granted, normal, background));
}

TEST_F(pressure, a_waiter_that_rejoins_gets_its_turn_although_others_always_wait) {
  using enum detail::acquire_priority;
  detail::acquire_window window{true};
  while (window.admits(normal)) {
    window.on_sent();
  }
  bool has_rejoined = false;
  window.wait(background, std::make_shared<turn_taker>([&] { has_rejoined = true; }));
  for (int answer = 0; answer < 100; ++answer) {
    window.wait(normal, std::make_shared<turn_taker>([&] { window.on_sent(); }));
    window.make_room();
  }
  EXPECT_TRUE(has_rejoined);
}

TEST_F(pressure, many_holds_that_have_just_been_handed_over_are_not_at_risk) {
  detail::expiry_queue queue{0s};
  for (int index = 0; index < 10'000; ++index) {
    const hold_ptr hold = detail::new_hold(alice.core.nodes, alices);
    hold->validity.begin(now + 1500ms);
    hold->short_grant = true;
    hold->signal = std::make_unique<detail::loss_signal>();
    queue.add(hold);
  }
  int fired = 0;
  queue.expire(now + 999ms, [&](detail::hold&) { ++fired; });
  EXPECT_EQ(fired, 0);
  queue.expire(now + 1499ms, [&](detail::hold&) { ++fired; });
  EXPECT_EQ(fired, 10'000);
}

TEST_F(pressure, a_repair_is_not_taken_for_a_sharding_proxy) {
  engine& client = connect({.restart_guard = false}, 3);
  const hold_ptr both = take(client, client.define_all({"job", "other"}));
  servers[2].call({"DEL", "other"});
  for (int round = 0; round < 4; ++round) {
    detail::start_extend(client.core, both, 30s, [](const auto&) {});
    run_for(round_trip * 3 / 4);
  }
  run_for(10ms);
  EXPECT_EQ(servers[2].get("other"), client.token(both));
  EXPECT_EQ(client.core.nodes.grouping, detail::key_grouping::any);
}

TEST_F(pressure, an_acquire_that_reaches_one_node_late_is_not_taken_for_a_sharding_proxy) {
  engine& client = connect({.restart_guard = false}, 3);
  const hold_ptr both = take(client, client.define_all({"job", "other"}));
  servers[2].call({"DEL", "other"});
  detail::start_extend(client.core, both, 30s, [](const auto&) {});
  run_for(round_trip / 2);
  servers[2].call({"SET", "other", client.token(both), "PX", "30000"});
  run_for(10ms);
  EXPECT_EQ(client.core.nodes.grouping, detail::key_grouping::any);
}

TEST_F(pressure, a_hold_that_is_entered_again_while_it_is_being_detached_stays) {
  const hold_ptr held = take(bob, bobs);
  const detail::acquire_arguments enter{.spec = alice.define("job", {}, kind::recursive_mutex),
                                        .who = detail::owner{1}};
  const auto acquire_as_owner = [&](auto done) {
    detail::start_acquire(alice.core, enter, std::move(done));
  };
  auto& first = alice.start<hold_ptr>(acquire_as_owner);
  run_for(10ms);
  bob.release(held);
  const hold_ptr hold = finish(first).value;
  auto& detached = alice.start<std::string>(
      [&](auto done) { detail::start_detach(alice.core, hold, std::move(done)); });
  ASSERT_EQ(alice.start<hold_ptr>(acquire_as_owner).value, hold);
  EXPECT_EQ(finish(detached).code(), errc::unsupported);
  EXPECT_TRUE(stands(hold));
}

struct after_a_stall : two_clients {};

TEST_F(after_a_stall, a_fair_waiter_keeps_its_turn_while_it_waits_for_room_in_the_window) {
  engine& carol = connect();
  const hold_ptr held = take(bob, bob.define("job", {}, kind::fair_mutex));
  auto& first = alice.acquire(alice.define("job", {}, kind::fair_mutex));
  run_for(10ms);
  auto& second = carol.acquire(carol.define("job", {}, kind::fair_mutex));
  run_for(10ms);
  alice.paused = true;
  run_for(300ms);
  alice.paused = false;
  run_for(9800ms);
  redis().latency = 900ms;
  for (int index = 0; index < 5000; ++index) {
    alice.acquire(alice.define(std::to_string(index), {.ttl = 1h}), 1min);
  }
  run_for(3s);
  bob.release(held);
  run_for(3s);
  EXPECT_TRUE(first.value);
  EXPECT_FALSE(second.done);
}

}  // namespace
}  // namespace redlatch::machines
