// multi_acquire_op.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct multi_acquire : two_clients {
  spec_ptr both = alice.define_all({"job", "other"});

  /// Makes a server act as a proxy that routes by the first key: "other" goes to `servers[shard]`.
  auto sharding_proxy(std::size_t shard) {
    return [this, shard](const command& words) {
      const std::string& first_key = words[words[0].starts_with("EVAL") ? 3 : 1];
      return first_key.starts_with("other") ? std::optional{servers[shard].call(words)}
                                            : std::nullopt;
    };
  }
};

TEST_F(multi_acquire, holds_nothing_while_it_waits_and_then_takes_all) {
  const hold_ptr held = take(bob, bob.define("other"));
  auto& wait = alice.acquire(both);
  run_for(1s);
  EXPECT_FALSE(redis().has("job"));
  bob.release(held);
  EXPECT_EQ(finish(wait).took, 1s + 2 * round_trip);
  run_for(1min);
  EXPECT_EQ(redis().get("job"), alice.token(wait.value));
  EXPECT_EQ(redis().get("other"), alice.token(wait.value));
}

TEST_F(multi_acquire, ends_at_the_outage_timeout_while_it_waits_for_a_second_name) {
  // Bob goes from one name to the other, until Alice keeps the first and waits for the second.
  hold_ptr second = take(bob, bob.define("other"));
  auto& wait = alice.acquire(both);
  run_for(100ms);
  const hold_ptr first = take(bob, bobs);
  finish(bob.release(second));
  run_for(100ms);
  second = take(bob, bob.define("other"));
  finish(bob.release(first));
  run_for(110s);
  ASSERT_TRUE(redis().has("job"));
  redis().down = true;
  const auto since = now;
  EXPECT_EQ(finish(wait).code(), errc::unavailable);
  EXPECT_LE(now - since, 33s);
}

TEST_F(multi_acquire, does_not_add_up_outages_that_are_far_apart) {
  engine& carol = connect({.outage_timeout = 3s});
  fake_node& link = *redis().clients.back();
  const hold_ptr held = take(bob, bobs);
  finish(carol.release(take(carol, carol.define("warm"))));
  link.delayed = true;
  auto& wait = carol.acquire(carol.define_all({"job", "other"}));
  run_for(2100ms);
  link.delayed = false;
  run_for(10min);
  link.delayed = true;
  bob.release(held);
  run_for(2100ms);
  link.delayed = false;
  EXPECT_TRUE(finish(wait).value);
}

TEST_F(multi_acquire, takes_names_on_many_slots_in_two_round_trips) {
  std::vector<std::string> names(200);
  for (std::size_t index = 0; index < names.size(); ++index) {
    names[index] = std::to_string(index);
  }
  alice.core.nodes.grouping = detail::key_grouping::same_slot;
  const auto& got = finish(alice.acquire(alice.define_all({names.begin(), names.end()}), 0s));
  EXPECT_TRUE(got.value);
  EXPECT_EQ(got.took, 2 * round_trip);
}

TEST_F(multi_acquire, is_not_fooled_by_a_proxy_that_routes_by_the_first_key) {
  redis().intercept = sharding_proxy(1);
  const hold_ptr held = take(bob, bob.define("other"));
  const auto& tried = finish(alice.acquire(both, 0s));
  EXPECT_TRUE(!tried.value && !tried.error);
  EXPECT_EQ(redis().call({"DBSIZE"}).integer, 0);
  finish(bob.release(held));
  const hold_ptr all = take(alice, both);
  run_for(1min);
  EXPECT_TRUE(stands(all));
  EXPECT_EQ(servers[1].get("other"), alice.token(all));
}

TEST_F(multi_acquire, does_not_take_a_refused_read_for_a_sharding_proxy) {
  for (const char* refusal : {"BUSY running a script", "NOPERM", "MASTERDOWN"}) {
    redis().intercept = [refusal](const command& words) {
      return words[0] == "GET" ? std::optional{detail::testing::error_reply(refusal)}
                               : std::nullopt;
    };
    EXPECT_TRUE(finish(alice.acquire(both, 0s)).error) << refusal;
    EXPECT_EQ(alice.core.nodes.grouping, detail::key_grouping::any) << refusal;
    EXPECT_EQ(redis().call({"DBSIZE"}).integer, 0) << refusal;
  }
}

TEST_F(multi_acquire, does_not_take_keys_that_expired_before_their_read_for_a_sharding_proxy) {
  redis().intercept = [this, stalled = false](const command& words) mutable {
    now += words[0] == "GET" && !std::exchange(stalled, true) ? 600ms : 0ms;
    return std::nullopt;
  };
  take(alice, alice.define_all({"job", "other"}, {.ttl = 500ms}));
  EXPECT_EQ(alice.core.nodes.grouping, detail::key_grouping::any);
}

TEST_F(multi_acquire, notices_a_sharding_proxy_although_its_first_answer_was_late) {
  redis().intercept = [this, stalled = false](const command& words) mutable {
    now += words[0] == "GET" && !std::exchange(stalled, true) ? 600ms : 0ms;
    return sharding_proxy(1)(words);
  };
  const hold_ptr all = take(alice, alice.define_all({"job", "other"}, {.ttl = 500ms}));
  EXPECT_EQ(finish(alice.release(all)).value, release_result::released);
  EXPECT_FALSE(servers[1].has("other"));
}

TEST_F(multi_acquire, ends_its_wait_behind_a_sharding_proxy_if_every_answer_is_late) {
  redis().latency = 120ms;
  redis().intercept = sharding_proxy(1);
  engine& client = connect({.outage_timeout = 1s});
  const auto& wait = finish(client.acquire(client.define_all({"job", "other"}, {.ttl = 100ms})));
  EXPECT_EQ(wait.code(), errc::unavailable);
}

// A client that has sent no two names together cannot have noticed a sharding proxy.
TEST_F(multi_acquire, releases_its_names_one_by_one_if_it_took_them_so) {
  engine& client = connect({.restart_guard = false}, 3);
  servers[0].call({"SET", "job", "another", "PX", "100"});
  servers[1].call({"SET", "other", "another", "PX", "100"});
  const hold_ptr held = take(client, client.define_all({"job", "other"}));
  ASSERT_EQ(client.core.nodes.grouping, detail::key_grouping::any);
  EXPECT_EQ(requests_during([&] { finish(client.release(held)); }), 2U);
}

TEST_F(multi_acquire, is_not_fooled_by_a_sharding_proxy_that_was_down_at_first) {
  engine& first = connect({.restart_guard = false}, 3);
  engine& second = connect({.restart_guard = false}, 3);
  const spec_ptr all = first.define_all({"job", "other"});
  servers[2].intercept = sharding_proxy(3);
  servers[2].down = true;
  finish(first.release(take(first, all)));
  servers[2].down = false;
  servers[0].down = true;
  const hold_ptr held = take(second, second.define("other"));
  servers[0].down = false;
  servers[1].down = true;
  EXPECT_FALSE(finish(first.acquire(all, 0s)).value);
  EXPECT_TRUE(stands(held));
}

// The vote is over before that node's answer shows that it has a name on the wrong server.
TEST_F(multi_acquire, does_not_count_a_name_that_a_slow_sharding_proxy_has_misplaced) {
  engine& holder = connect({.restart_guard = false}, 3);
  fake_node& holders_link = *servers[1].clients.back();
  engine& rival = connect({.restart_guard = false}, 3);
  servers[2].intercept = sharding_proxy(3);
  servers[2].latency = 20ms;
  const hold_ptr held = take(holder, holder.define_all({"job", "other"}));
  ASSERT_TRUE(servers[2].has("other"));
  holders_link.delayed = true;
  run_for(1min);
  EXPECT_TRUE(stands(held));
  EXPECT_FALSE(finish(rival.acquire(rival.define("other"), 0s)).value);

  finish(holder.release(held));
  run_for(1s);
  EXPECT_FALSE(servers[2].has("other"));
  EXPECT_FALSE(servers[3].has("other"));
}

TEST_F(multi_acquire, asks_for_each_name_only_on_a_redlock_node_that_missed_the_acquire) {
  engine& client = connect({.restart_guard = false}, 3);
  servers[0].latency = 20ms;
  servers[2].down = true;
  const hold_ptr held = take(client, client.define_all({"job", "other", "third"}));
  servers[2].down = false;
  run_for(11s);
  const std::size_t before = servers[2].requests.size();
  EXPECT_EQ(requests_during([&] { run_for(10s); }), 1U);
  EXPECT_EQ(servers[2].requests.size() - before, 3U);
  EXPECT_EQ(requests_during([&] {
              finish(client.release(held));
              run_for(1s);
            }),
            1U);
}

TEST_F(multi_acquire, releases_its_names_one_by_one_on_a_server_that_got_slots_during_the_hold) {
  const hold_ptr held = take(alice, both);
  redis().intercept = [](const command& words) {
    const bool both_names =
        std::ranges::count(words, "job") + std::ranges::count(words, "other") > 1;
    return both_names ? std::optional{detail::testing::error_reply("CROSSSLOT")} : std::nullopt;
  };
  run_for(11s);
  EXPECT_EQ(finish(alice.release(held)).value, release_result::released);
  EXPECT_EQ(redis().call({"DBSIZE"}).integer, 0);
}

/// The third Redlock node is a sharding proxy. It misses the acquire, and a renewal repairs it.
struct multi_mutex_repaired_behind_a_proxy : multi_acquire {
  void SetUp() override {
    servers[2].intercept = sharding_proxy(3);
    servers[2].down = true;
    held = take(client, client.define_all({"job", "other"}));
    servers[2].down = false;
    run_for(11s);
  }

  engine& client = connect({.restart_guard = false}, 3);
  hold_ptr held;
};

TEST_F(multi_mutex_repaired_behind_a_proxy, is_not_reported_lost_after_another_node_has_restarted) {
  restart_empty(servers[0]);
  EXPECT_EQ(finish(client.release(held)).value, release_result::released);
}

TEST_F(multi_mutex_repaired_behind_a_proxy, is_released_from_each_of_its_servers) {
  ASSERT_TRUE(servers[3].has("other"));
  finish(client.release(held));
  run_for(1s);
  EXPECT_FALSE(servers[2].has("job"));
  EXPECT_FALSE(servers[3].has("other"));
}

}  // namespace
}  // namespace redlatch::machines
