// quorum_request and node_request, through Redlock and through resends.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

using quorum = fixture;

TEST_F(quorum, two_silent_nodes_of_five_cost_no_time_and_three_cost_io_timeout) {
  engine& client = connect({.restart_guard = false}, 5);
  const spec_ptr lock = client.define("job");
  servers[0].frozen = servers[3].frozen = true;
  const auto& got = finish(client.acquire(lock, 0s));
  EXPECT_EQ(got.took, round_trip);
  EXPECT_EQ(finish(client.release(got.value)).took, round_trip);

  servers[1].frozen = true;
  const auto& failed = finish(client.acquire(lock, 0s));
  EXPECT_EQ(failed.code(), errc::unavailable);
  EXPECT_EQ(failed.took, 2s + cleanup_time);
  EXPECT_FALSE(servers[2].has("job") || servers[4].has("job"));
}

TEST_F(quorum, what_is_sent_to_a_silent_node_is_bounded) {
  engine& client = connect({.io_timeout = 200s, .restart_guard = false}, 3);
  const spec_ptr lock = client.define("job");
  servers[0].frozen = true;
  for (int round = 0; round < 700; ++round) {
    finish(client.release(take(client, lock)));
  }
  EXPECT_EQ(client.core.nodes.loop.open_requests(), 1024U);
  servers[0].frozen = false;
  run_for(1min);
  EXPECT_FALSE(servers[0].has("job"));
}

TEST_F(quorum, a_pause_of_the_client_under_load_turns_no_request_into_an_error) {
  engine& client = connect({.restart_guard = false}, 3);
  const spec_ptr held = client.define("held");
  const hold_ptr first = take(client, held);
  client.paused = true;
  for (int index = 0; index < 1024; ++index) {
    client.acquire(client.define(std::to_string(index)));
  }
  run_for(300ms);
  auto& released = client.release(first);
  client.paused = false;
  EXPECT_EQ(finish(released).value, release_result::released);
}

TEST_F(quorum, waits_that_queue_behind_other_waits_time_out_without_an_error) {
  engine& client = connect({.scripting = false, .restart_guard = false}, 3);
  std::vector<pending<hold_ptr>*> waits;
  for (int index = 0; index < 4500; ++index) {
    const std::string name = std::to_string(index);
    for (fake_server& each : servers) {
      each.call({"SET", name, "a token"});
    }
    waits.push_back(&client.acquire(client.define(name), 1ms));
  }
  run_for(1s);
  EXPECT_TRUE(
      std::ranges::all_of(waits, [](const auto* each) { return each->done && !each->error; }));
}

TEST_F(quorum, a_node_that_has_just_restarted_needs_one_more_beside_it_for_a_ttl) {
  engine& client = connect({}, 3);
  servers[0].redis = {"restarted", servers[0].server_now()};
  servers[1].down = true;
  const spec_ptr lock = client.define("job");
  EXPECT_EQ(finish(client.acquire(lock, 0s)).code(), errc::unavailable);
  run_for(30s);
  EXPECT_EQ(finish(client.acquire(lock, 0s)).code(), errc::unavailable);
  run_for(400ms);
  EXPECT_TRUE(finish(client.acquire(lock, 0s)).value);
}

TEST_F(quorum, a_hold_that_one_node_missed_survives_the_death_of_another) {
  engine& client = connect({}, 3);
  servers[0].down = true;
  const hold_ptr held = take(client, client.define("job"));
  servers[0].down = false;
  servers[1].down = true;
  run_for(2min);
  EXPECT_TRUE(stands(held));
  EXPECT_EQ(servers[0].get("job"), client.token(held));
}

TEST_F(quorum, a_hold_that_a_majority_has_lost_is_not_written_back) {
  engine& client = connect({}, 3);
  const hold_ptr held = take(client, client.define("job"));
  // The first two answers are a yes and a no.
  servers[1].call({"DEL", "job"});
  servers[2].call({"DEL", "job"});
  run_for(11s);
  EXPECT_FALSE(stands(held) || servers[1].has("job") || servers[2].has("job"));
}

TEST_F(quorum, a_yes_that_its_node_forgets_during_a_slow_vote_makes_no_second_holder) {
  for (const auto& names : {std::vector<std::string_view>{"one"}, {"two", "three"}}) {
    SCOPED_TRACE(names.front());
    engine& client = connect({}, 3);
    const std::string key{names.front()};
    servers[0].frozen = true;
    servers[1].call({"SET", key, "rival", "PX", "60000"});
    servers[1].frozen = true;
    auto& tried =
        client.acquire(names.size() == 1 ? client.define(key) : client.define_all(names), 0s);
    run_for(1s);
    servers[2].call({"SET", key, "rival", "PX", "60000"});  // It has restarted, and been repaired.
    servers[0].frozen = servers[1].frozen = false;
    EXPECT_FALSE(finish(tried).value);
  }
}

TEST_F(quorum, a_slow_vote_is_repeated_once) {
  engine& client = connect({}, 3);
  servers[0].down = true;
  servers[1].latency = servers[2].latency = 1500ms;
  const auto& wait = finish(client.acquire(client.define("job")));
  EXPECT_TRUE(wait.value);
  EXPECT_EQ(wait.took, 3s);
}

TEST_F(quorum, a_distant_node_gets_time_for_its_deciding_yes) {
  for (const auto distance : {70ms, 400ms}) {
    engine& client = connect({.key_prefix = std::to_string(distance.count())}, 3);
    servers[2].latency = distance;
    for (const spec_ptr& lock : {client.define("job"), client.define_all({"a", "b"})}) {
      servers[1].call({"SET", lock->key, "a dead waiter", "PX", "30000"});
      EXPECT_TRUE(finish(client.acquire(lock, 4s)).value) << lock->key;
    }
  }
}

TEST_F(quorum, a_semaphore_finds_the_one_number_that_a_majority_has_free) {
  engine& client = connect({}, 3);
  const spec_ptr permits = client.define("pool", {.auto_renew = false}, kind::semaphore, 3);
  const std::vector holds{take(client, permits), take(client, permits), take(client, permits)};
  const std::array<std::vector<std::size_t>, 3> nodes_that_lack_number{{{0, 2}, {1}, {0}}};
  for (const hold_ptr& each : holds) {
    for (const std::size_t node : nodes_that_lack_number.at(each->permit_number - 1)) {
      servers[node].call({"ZREM", "pool", client.token(each), "#" + client.token(each)});
    }
  }
  for (int round = 0; round < 10; ++round) {
    const hold_ptr got = finish(client.acquire(permits, 1s)).value;
    ASSERT_TRUE(got) << round;
    EXPECT_EQ(got->permit_number, 1U);
    finish(client.release(got));
  }
}

TEST_F(quorum, a_script_that_the_node_has_forgotten_is_sent_in_full) {
  engine& client = connect();
  const spec_ptr lock = client.define("job");
  finish(client.release(take(client, lock)));
  redis().call({"SCRIPT", "FLUSH"});
  const auto& result = finish(client.release(take(client, lock)));
  EXPECT_EQ(result.value, release_result::released);
  EXPECT_EQ(result.took, 2 * round_trip);
}

void answer_wait_with(fake_server& server, std::int64_t replicas) {
  server.intercept = [replicas](const command& words) {
    const reply count{.type = reply_type::integer, .integer = replicas};
    return words[0] == "WAIT" ? std::optional{count} : std::nullopt;
  };
}

TEST_F(quorum, an_acquire_that_too_few_replicas_confirm_is_given_back) {
  engine& client = connect({.min_replicas = 1});
  answer_wait_with(redis(), 0);
  EXPECT_EQ(finish(client.acquire(client.define("job"), 0s)).code(), errc::unavailable);
  EXPECT_FALSE(redis().has("job"));
}

TEST_F(quorum, a_batch_that_too_few_replicas_confirm_still_shows_which_holds_are_lost) {
  for (const bool scripting : {true, false}) {
    const std::string prefix = scripting ? "a" : "b";
    engine& client = connect({.key_prefix = prefix, .min_replicas = 1, .scripting = scripting});
    answer_wait_with(redis(), 1);
    const std::vector holds{take(client, client.define("kept")),
                            take(client, client.define("lost"))};
    const auto end = holds[0]->validity.end();
    answer_wait_with(redis(), 0);
    redis().call({"DEL", prefix + "lost"});
    run_for(11s);
    EXPECT_TRUE(stands(holds[0])) << scripting;
    EXPECT_EQ(holds[0]->validity.end(), end) << scripting;
    EXPECT_FALSE(stands(holds[1])) << scripting;
  }
}

// A rival has the key for as long as its own `WAIT` takes, so the answers are "busy" in between.
struct without_replicas : fixture {
  engine& client = connect({.outage_timeout = 3s, .min_replicas = 1});

  pending<hold_ptr>& fail_once_and_find_the_lock_busy() {
    answer_wait_with(redis(), 0);
    auto& wait = client.acquire(client.define("job"));
    run_for(1s);
    redis().call({"SET", "job", "a rival", "PX", "60000"});
    return wait;
  }
};

TEST_F(without_replicas, a_busy_lock_does_not_end_the_outage) {
  const auto& wait = finish(fail_once_and_find_the_lock_busy());
  EXPECT_EQ(wait.code(), errc::unavailable);
  EXPECT_LE(wait.took, 3s + cleanup_time);
}

TEST_F(without_replicas, are_given_as_the_cause_once_the_server_answers_again) {
  auto& wait = fail_once_and_find_the_lock_busy();
  redis().down = true;
  run_for(500ms);
  redis().down = false;
  EXPECT_THAT(finish(wait).error.value_or(detail::failure{}).text,
              ::testing::HasSubstr("min_replicas"));
}

TEST_F(without_replicas, their_return_ends_the_outage_although_the_lock_is_busy) {
  auto& wait = fail_once_and_find_the_lock_busy();
  answer_wait_with(redis(), 1);
  EXPECT_TRUE(finish(wait).value);
}

struct redlock_without_replicas : fixture {
  // Some of three nodes lose their replica, and so answer last. Then all are down for a second.
  // After that the lock is busy.
  pending<hold_ptr>& wait_with_replicas_missing_on(std::size_t nodes) {
    engine& client = connect({.outage_timeout = 3s, .min_replicas = 1}, 3);
    for (fake_server& each : servers) {
      answer_wait_with(each, 1);
      each.call({"SET", "job", "a rival", "PX", "20000"});
    }
    take(client, client.define("other"));  // A client that has never had an answer does not wait.
    for (std::size_t index = 3 - nodes; index < 3; ++index) {
      answer_wait_with(servers[index], 0);
      servers[index].latency = 10ms;
    }
    client.acquire(client.define("another"), 0s);
    run_for(100ms);
    std::ranges::for_each(servers, [](fake_server& each) { each.down = true; });
    auto& wait = client.acquire(client.define("job"));
    run_for(1s);
    std::ranges::for_each(servers, [](fake_server& each) { each.down = false; });
    return finish(wait);
  }
};

TEST_F(redlock_without_replicas, on_a_minority_does_not_keep_an_outage_going) {
  EXPECT_TRUE(wait_with_replicas_missing_on(1).value);
}

TEST_F(redlock_without_replicas, on_a_majority_keeps_an_outage_going) {
  const auto& wait = wait_with_replicas_missing_on(2);
  EXPECT_EQ(wait.code(), errc::unavailable);
  EXPECT_LE(wait.took, 3s + cleanup_time);
}

TEST_F(redlock_without_replicas, counts_a_node_that_refuses_writes_for_that_reason) {
  engine& client = connect({.outage_timeout = 3s, .min_replicas = 1}, 3);
  redis().intercept = [](const command&) {
    return detail::testing::error_reply("NOREPLICAS Not enough good replicas to write.");
  };
  answer_wait_with(servers[1], 0);
  answer_wait_with(servers[2], 1);
  auto& wait = client.acquire(client.define("job"));
  run_for(1s);
  for (fake_server& each : servers) {
    each.call({"SET", "job", "a rival", "PX", "20000"});
  }
  EXPECT_EQ(finish(wait).code(), errc::unavailable);
  EXPECT_LE(wait.took, 3s + cleanup_time);
}

}  // namespace
}  // namespace redlatch::machines
