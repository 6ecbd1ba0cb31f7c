// Servers that come back with older data, after a restart or a failover.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct lost_writes : two_clients {
  /// Starts waits that give up, and returns the entries that they had.
  reply entries_of_short_waits(std::initializer_list<engine*> clients, int each_has) {
    for (int index = 0; index < each_has; ++index) {
      for (engine* each : clients) {
        each->acquire(each->define("job"), 100ms);
        run_for(0ms);
      }
    }
    run_for(50ms);
    reply saved = redis().call({"ZRANGE", queue, "0", "-1", "WITHSCORES"});
    run_for(100ms);
    return saved;
  }

  /// Puts entries back, as a failover would.
  void restore(const reply& saved) {
    for (std::size_t at = 0; at < saved.elements.size(); at += 2) {
      redis().call({"ZADD", queue, saved.elements[at + 1].text, saved.elements[at].text});
    }
  }

  std::string queue = detail::companion("job", "queue");
};

TEST_F(lost_writes, an_acquire_that_asks_again_does_not_get_its_old_fence) {
  const lock_options options{.ttl = 1s, .fenced = true};
  const std::string counter = detail::companion("job", "fence");
  auto& slow = alice.acquire(alice.define("job", options));
  run_for(0ms);
  alice.paused = true;
  const std::string snapshot = redis().get(counter);
  run_for(1100ms);
  const hold_ptr earlier = take(bob, bob.define("job", options));
  finish(bob.release(earlier));
  restart_empty(redis());
  redis().call({"SET", counter, snapshot, "PX", "3598000"});
  run_for(100ms);
  alice.paused = false;
  EXPECT_GT(finish(slow).value->fence, earlier->fence);
}

TEST_F(lost_writes, entries_of_waiters_that_left_cost_one_grant_in_all) {
  engine& carol = connect();
  engine& dave = connect();
  const hold_ptr held = take(dave, dave.define("job"));
  const reply saved = entries_of_short_waits({&alice, &bob, &carol}, 30);
  const std::array waits{&alice.acquire(alices), &bob.acquire(bobs),
                         &carol.acquire(carol.define("job")), &alice.acquire(alices)};
  run_for(10ms);
  restore(saved);
  ASSERT_EQ(queued("job"), 90 + 4);
  dave.release(held);
  run_for(2s + 20ms);
  EXPECT_EQ(std::ranges::count_if(waits, [](const auto* each) { return each->done; }), 1);
  EXPECT_EQ(queued("job"), 3);
}

TEST_F(lost_writes, entries_of_waiters_that_left_go_while_the_lock_is_held) {
  const hold_ptr held = take(bob, bobs);
  const reply saved = entries_of_short_waits({&alice}, 30);
  auto& wait = alice.acquire(alices);
  run_for(10ms);
  restore(saved);
  run_for(detail::poll_interval);
  EXPECT_EQ(queued("job"), 1);
  const auto released_at = now;
  bob.release(held);
  finish(wait);
  EXPECT_EQ(now - released_at, round_trip);
}

/// A failover brings back an old entry of each waiting client, behind 20 of a client that has gone.
struct entries_far_from_the_head : lost_writes {
  entries_far_from_the_head() {
    engine& gone = connect();
    const std::array clients{&alice, &connect(), &connect(), &connect()};
    held = take(bob, bobs);
    for (engine* each : {clients[3], clients[2], clients[1], clients[0]}) {
      for (int index = 0; index < 20; ++index) {
        gone.acquire(gone.define("job"), 1s);
      }
      run_for(10ms);
      each->acquire(each->define("job"), 1s);
      run_for(10ms);
    }
    saved = redis().call({"ZRANGE", queue, "0", "-1", "WITHSCORES"});
    run_for(1s);
    for (engine* each : clients) {
      waits.push_back(&each->acquire(each->define("job")));
      run_for(10ms);
    }
  }

  void expect_no_idle_time() {
    run_for(3s);
    bob.release(held);
    run_for(round_trip);
    EXPECT_TRUE(waits.front()->value);
  }

  hold_ptr held;
  reply saved;
  std::vector<const pending<hold_ptr>*> waits;
};

TEST_F(entries_far_from_the_head, go_when_the_subscriptions_are_cut) {
  restore(saved);
  std::ranges::for_each(redis().clients, &fake_node::subscribe_again);
  expect_no_idle_time();
}

TEST_F(entries_far_from_the_head, go_after_an_outage) {
  redis().down = true;
  run_for(900ms);
  restore(saved);
  redis().down = false;
  expect_no_idle_time();
}

// Each wait keeps its client's entries alive, and ends before its first poll.
TEST_F(lost_writes, entries_of_waiters_that_left_go_although_their_client_only_waits_briefly) {
  engine& carol = connect();
  const hold_ptr held = take(bob, bobs);
  const reply saved = entries_of_short_waits({&alice}, 30);
  auto& wait = carol.acquire(carol.define("job"));
  finish(alice.acquire(alices, 50ms));
  run_for(10ms);
  restore(saved);
  bob.release(held);
  run_for(10ms);
  for (const auto limit = now + 2s; now < limit; run_for(400ms)) {
    alice.acquire(alices, 50ms);
  }
  EXPECT_TRUE(wait.value);
}

TEST_F(lost_writes, a_redlock_hold_gets_a_node_back_from_many_waiters) {
  const client_options options{.longest_ttl = 3s};
  for (int round = 0; round < 6; ++round) {
    const std::string name = std::to_string(round);
    engine& holder = connect(options, 3);
    const hold_ptr held = take(holder, holder.define(name, {.ttl = 3s}));
    for (int index = 0; index < 16; ++index) {
      run_for(1ms * (((round * 37) + (index * 53)) % 90));
      engine& waiter = connect(options, 3);
      waiter.acquire(waiter.define(name, {.ttl = 3s}));
    }
    restart_empty(servers[0]);
    run_for(2s);
    EXPECT_EQ(servers[0].get(name), holder.token(held)) << round;
    std::ranges::for_each(engines, [](engine& each) { each.paused = true; });
    run_for(10s);
  }
}

/// A failover loses the entry of alice's second waiter, and keeps that of the first.
struct lost_entry : two_clients {
  void queue_two_and_lose_one() {
    take(bob, bobs);
    alice.acquire(alices);
    run_for(10ms);
    alice.acquire(alices);
    run_for(10ms);
    const std::string queue = detail::companion("job", "queue");
    redis().call({"ZREM", queue, redis().call({"ZRANGE", queue, "-1", "-1"}).elements.at(0).text});
  }

  fake_node& link = *redis().clients.front();
};

TEST_F(lost_entry, is_queued_again_when_the_subscription_is_cut) {
  queue_two_and_lose_one();
  link.subscribe_again();
  run_for(10ms);
  EXPECT_EQ(queued("job"), 2);
}

TEST_F(lost_entry, is_queued_again_when_the_link_of_a_client_with_no_subscription_is_cut) {
  link.denied_channels = true;
  queue_two_and_lose_one();
  link.cut();
  run_for(detail::poll_interval);
  EXPECT_EQ(queued("job"), 2);
}

}  // namespace
}  // namespace redlatch::machines
