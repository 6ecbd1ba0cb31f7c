// wait_lists, keep_waiting_op and stall_detector: how a waiter learns that it may have the lock.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

using detail::poll_interval;
using hand_over = two_clients;

TEST_F(hand_over, takes_one_message_and_extends_the_grant_before_it_completes) {
  const hold_ptr held = take(bob, bobs);
  auto& wait = alice.acquire(alices);
  run_for(10ms);
  bob.release(held);
  EXPECT_EQ(finish(wait).took, 10ms + round_trip);
  alice.paused = true;
  run_for(10s);
  EXPECT_EQ(redis().get("job"), alice.token(wait.value));
  EXPECT_EQ(redis().ttl("job"), 20'000);
}

TEST_F(hand_over, costs_three_requests_for_each_acquisition) {
  hold_ptr held = take(bob, bobs);
  const auto round = [&] {
    for (const auto& [from, to, spec] :
         {std::tuple{&bob, &alice, alices}, std::tuple{&alice, &bob, bobs}}) {
      auto& wait = to->acquire(spec);
      run_for(5ms);
      from->release(held);
      held = finish(wait).value;
    }
  };
  round();
  EXPECT_EQ(requests_during(round), 6U);
}

TEST_F(hand_over, a_lost_message_or_a_deleted_key_costs_one_poll_interval) {
  redis().drops_messages = true;
  for (const bool deleted : {false, true}) {
    const std::string name = deleted ? "deleted" : "released";
    const hold_ptr held = take(bob, bob.define(name));
    auto& wait = alice.acquire(alice.define(name));
    run_for(10ms);
    deleted ? void(redis().call({"DEL", name})) : void(bob.release(held));
    EXPECT_TRUE(finish(wait).value);
    EXPECT_LE(wait.took, 10ms + poll_interval);
  }
}

TEST_F(hand_over, an_expiry_is_noticed_when_it_happens) {
  take(bob, bob.define("job", {.ttl = 1234ms, .auto_renew = false}));
  const auto& wait = finish(alice.acquire(alices));
  EXPECT_TRUE(wait.value);
  EXPECT_LE(wait.took, 1234ms + 5 * round_trip);
}

TEST_F(hand_over, the_waiter_that_is_first_on_the_server_is_the_one_that_polls) {
  const hold_ptr held = take(bob, bobs);
  auto& opener = alice.acquire(alices);
  run_for(10ms);
  // This waiter joins the list early, but the server hears of it late.
  redis().intercept = [](const command&) { return detail::testing::error_reply("LOADING"); };
  const auto& delayed = alice.acquire(alices);
  run_for(0ms);
  redis().intercept = nullptr;
  auto& ahead = alice.acquire(alices);
  detail::cancel(opener.handle);
  run_for(1s);
  redis().drops_messages = true;
  bob.release(held);
  run_for(poll_interval + 2 * round_trip);
  EXPECT_TRUE(ahead.value && !delayed.done);
}

TEST_F(hand_over, idle_waiters_share_their_polls_and_leave_nothing_behind) {
  std::vector<hold_ptr> held;
  std::vector<pending<hold_ptr>*> waits;
  for (int index = 0; index < 100; ++index) {
    const std::string name = std::to_string(index);
    held.push_back(take(bob, bob.define(name, {.ttl = 1h})));
    waits.push_back(&alice.acquire(alice.define(name)));
  }
  run_for(1s);
  // The waits began within three steps of the grid that polls fall on.
  EXPECT_LE(requests_during([&] { run_for(10s); }), 3 * 21U);
  EXPECT_EQ(queued("99"), 1);
  for (std::size_t index = 0; index < held.size(); ++index) {
    bob.release(held[index]);
    alice.release(finish(*waits[index]).value);
  }
  run_for(1s);
  EXPECT_EQ(redis().clients.front()->subscriptions(), 0U);
  EXPECT_EQ(redis().call({"DBSIZE"}).integer, 0);
}

TEST_F(hand_over, after_a_freeze_each_waiter_takes_its_place_again_with_one_request) {
  constexpr int waiters = 300;
  take(bob, bobs);
  for (int index = 0; index < waiters; ++index) {
    alice.acquire(alices);
  }
  run_for(1s);
  redis().frozen = true;
  run_for(3200ms);
  redis().frozen = false;
  EXPECT_LE(requests_during([&] { run_for(2s); }), waiters + 10U);
  EXPECT_EQ(queued("job"), waiters);
}

TEST_F(hand_over, a_grant_to_a_process_that_stalls_again_costs_the_others_little) {
  engine& carol = connect();
  const hold_ptr held = take(bob, bobs);
  auto& earlier = alice.acquire(alices, 1s);
  run_for(10ms);
  alice.paused = true;
  run_for(900ms);
  alice.paused = false;
  finish(earlier);

  auto& stalled = alice.acquire(alices);
  run_for(10ms);
  auto& next = carol.acquire(carol.define("job"));
  run_for(10ms);
  alice.paused = true;
  bob.release(held);
  EXPECT_LE(finish(next).took, 10ms + detail::stall_detector::brief_grant + 10ms);
  alice.paused = false;
  run_for(10ms);
  EXPECT_FALSE(stalled.done);
  carol.release(next.value);
  EXPECT_GT(finish(stalled).value->validity.end(), now + 29s);
}

TEST_F(hand_over, waiters_that_queued_before_a_stall_keep_their_places_for_brief_grants) {
  engine& carol = connect();
  const hold_ptr held = take(bob, bobs);
  const std::array stalled{&alice.acquire(alices), &alice.acquire(alices)};
  run_for(10ms);
  auto& next = carol.acquire(carol.define("job"));
  run_for(10ms);
  alice.paused = true;
  run_for(900ms);
  alice.paused = false;
  redis().intercept = [&](const command&) {
    EXPECT_GE(queued("job"), 3);
    return std::optional<reply>{};
  };
  run_for(10ms);
  redis().intercept = nullptr;
  EXPECT_EQ(queued("job"), 3);
  bob.release(held);
  alice.release(finish(*stalled[0]).value);
  run_for(0ms);
  alice.paused = true;
  const auto released_at = now;
  finish(next);
  EXPECT_THAT(now - released_at,
              testing::AllOf(testing::Ge(detail::stall_detector::brief_grant), testing::Lt(50ms)));
}

TEST_F(hand_over, a_waiter_asks_for_a_full_grant_again_when_its_stall_is_forgotten) {
  engine& carol = connect();
  const hold_ptr held = take(bob, bobs);
  auto& first = alice.acquire(alices);
  run_for(10ms);
  auto& second = carol.acquire(carol.define("job"));
  run_for(10ms);
  alice.paused = true;
  run_for(300ms);
  alice.paused = false;
  run_for(11s);
  redis().drops_messages = true;
  bob.release(held);
  run_for(1s);
  EXPECT_TRUE(first.value);
  EXPECT_FALSE(second.done);
  EXPECT_EQ(redis().get("job"), alice.token(first.value));
}

TEST_F(hand_over, a_brief_grant_is_watched_although_the_next_process_has_stalled_too) {
  const hold_ptr held = take(bob, bobs);
  const std::array stalling{&alice, &connect()};
  for (engine* each : stalling) {
    auto& earlier = each->acquire(each->define("job"), 1s);
    run_for(10ms);
    each->paused = true;
    run_for(900ms);
    each->paused = false;
    finish(earlier);
  }
  for (engine* each : stalling) {
    each->acquire(each->define("job"));
    run_for(10ms);
    each->paused = true;
  }
  engine& carol = connect();
  auto& next = carol.acquire(carol.define("job"));
  run_for(10ms);
  bob.release(held);
  EXPECT_LE(finish(next).took, 10ms + (2 * (detail::stall_detector::brief_grant + 10ms)));
}

TEST_F(hand_over, names_that_share_redissons_channel_are_independent) {
  take(bob, bob.define("job", {}, kind::redisson_mutex));
  alice.acquire(alice.define("job", {}, kind::redisson_mutex));
  run_for(10ms);
  const auto& other = finish(alice.acquire(alice.define("{job}", {}, kind::redisson_mutex), 1s));
  EXPECT_TRUE(other.value);
  EXPECT_EQ(other.took, round_trip);
}

TEST_F(hand_over, all_waiters_of_a_client_queue_again_after_a_stall_that_outlasts_the_queue) {
  take(bob, bobs);
  for (int count = 0; count < 3; ++count) {
    alice.acquire(alices);
  }
  run_for(1s);
  alice.paused = true;
  run_for(4s);
  ASSERT_EQ(queued("job"), 0);
  alice.paused = false;
  run_for(2s);
  EXPECT_EQ(queued("job"), 3);
}

}  // namespace
}  // namespace redlatch::machines
