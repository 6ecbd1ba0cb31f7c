// release_queue and release_retries: no token stays behind.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

using release = two_clients;

/// Two connections that reach the same data, as those to two Cluster masters do when a slot moves.
struct two_links final : detail::node {
  explicit two_links(fake_server& server) : first{server}, second{server} {}

  void submit(request& batch) override { current->submit(batch); }
  void prepare(poll_set& polls) override {
    first.prepare(polls);
    second.prepare(polls);
  }
  void advance(const poll_set& polls, progress& results) override {
    first.advance(polls, results);
    second.advance(polls, results);
  }
  void subscribe(const std::string& channel, int slot) override { second.subscribe(channel, slot); }
  void unsubscribe(const std::string& channel) override { second.unsubscribe(channel); }
  [[nodiscard]] std::string address() const override { return first.address(); }

  fake_node first;
  fake_node second;
  fake_node* current = &first;
};

TEST_F(release, those_that_are_ready_together_share_a_request_and_keep_their_own_results) {
  std::vector<hold_ptr> held;
  for (const char* name : {"job", "free", "gone", "also free"}) {
    held.push_back(take(alice, alice.define(name)));
  }
  auto& wait = bob.acquire(bobs);
  run_for(10ms);
  redis().call({"DEL", "gone"});
  std::vector<pending<release_result>*> results;
  results.reserve(held.size());
  for (const hold_ptr& each : held) {
    results.push_back(&alice.release(each));
  }
  EXPECT_EQ(requests_during([&] { run_for(0ms); }), 1U);
  EXPECT_FALSE(redis().has("free") || redis().has("also free"));
  EXPECT_TRUE(finish(wait).value);
  for (std::size_t index = 0; index < held.size(); ++index) {
    EXPECT_EQ(finish(*results[index]).value,
              index == 2 ? release_result::lost : release_result::released);
  }
}

TEST_F(release, is_unconfirmed_at_io_timeout_and_goes_on_until_the_server_is_back) {
  const hold_ptr held = take(alice, alices);
  redis().frozen = true;
  const auto& result = finish(alice.release(held));
  EXPECT_EQ(result.value, release_result::unconfirmed);
  EXPECT_EQ(result.took, 2s);
  redis().frozen = false;
  redis().down = true;
  run_for(10s);
  ASSERT_TRUE(redis().has("job"));
  redis().down = false;
  run_for(50ms + round_trip);
  EXPECT_FALSE(redis().has("job"));
}

TEST_F(release, under_min_hold_leaves_the_key_for_the_rest_of_that_time) {
  const hold_ptr held = take(alice, alice.define("job", {.min_hold = 5s}));
  run_for(2s);
  finish(alice.release(held));
  EXPECT_EQ(redis().ttl("job"), 3000 - 1);
}

TEST_F(release, that_arrives_late_does_not_start_min_hold_again) {
  const hold_ptr held = take(alice, alice.define("job", {.min_hold = 60s}));
  command delayed;
  redis().intercept = [&](const command& words) -> std::optional<reply> {
    if (!delayed.empty()) {
      return std::nullopt;
    }
    delayed = words;
    return reply{.type = reply_type::unknown, .text = "held up on the way"};
  };
  finish(alice.release(held));
  run_for(30s);
  redis().call(delayed);
  ASSERT_GT(redis().ttl("job"), 59'000);
  run_for(31s);
  EXPECT_FALSE(redis().has("job"));
}

TEST_F(release, after_min_hold_has_passed_ends_with_its_first_answer) {
  const hold_ptr held = take(alice, alice.define("job", {.min_hold = 1s}));
  run_for(2s);
  redis().intercept = [](const command&) {
    return reply{.type = reply_type::unknown, .text = "no answer"};
  };
  finish(alice.release(held));
  redis().intercept = nullptr;
  run_until([&] { return !redis().has("job"); }, 1s);
  EXPECT_FALSE(redis().has("job"));
  EXPECT_EQ(requests_during([&] { run_for(1min); }), 0U);
}

TEST_F(release, is_repeated_for_an_acquire_that_got_no_answer) {
  command delayed;
  redis().intercept = [&](const command& words) {
    delayed = delayed.empty() ? words : delayed;
    return reply{.type = reply_type::unknown, .text = "held up on the way"};
  };
  EXPECT_EQ(finish(alice.acquire(alices, 0s)).code(), errc::unavailable);
  redis().intercept = nullptr;
  run_for(10s);
  redis().call(delayed);
  ASSERT_TRUE(redis().has("job"));
  run_for(6s);
  EXPECT_FALSE(redis().has("job"));
  run_for(2min);
  EXPECT_EQ(requests_during([&] { run_for(1h); }), 0U);
}

struct release_after_timeouts : two_clients {
  static constexpr std::size_t acquires = 400;

  release_after_timeouts() {
    finish(alice.release(take(alice, alices)));
    redis().latency = 1h;
    for (std::size_t index = 0; index < acquires; ++index) {
      alice.acquire(alice.define(std::to_string(index), {.ttl = 1h}), 0s);
    }
    run_for(20s);
  }
};

TEST_F(release_after_timeouts, goes_one_at_a_time_while_the_server_does_not_answer) {
  EXPECT_EQ(requests_during([&] { run_for(10 * (2s + 50ms)); }), 10U);
  redis().latency = round_trip;
  // Each is sent with its script's text once more, and the repeats need only the hash.
  redis().requests.clear();
  run_for(2500ms);
  const auto with_text = [](const command& words) { return words[0] == "EVAL"; };
  EXPECT_EQ(std::ranges::count_if(redis().requests, with_text), acquires);
  run_for(1min);
  EXPECT_GT(redis().requests.size(), 2 * acquires);
  EXPECT_EQ(std::ranges::count_if(redis().requests, with_text), acquires);
}

TEST_F(release_after_timeouts, is_repeated_in_at_most_a_quarter_of_a_slow_servers_time) {
  redis().latency = round_trip;
  run_for(3s);
  redis().latency = 500ms;
  run_for(10s);
  int busy = 0;
  for (int sample = 0; sample < 200; ++sample) {
    run_for(100ms);
    busy += alice.core.nodes.health[0].open > 0 ? 1 : 0;
  }
  EXPECT_GT(busy, 0);
  EXPECT_LE(busy, 200 / 4);
}

TEST_F(release, is_repeated_if_it_overtook_its_acquire_whichever_is_answered_first) {
  detail::node_list nodes;
  auto& links = dynamic_cast<two_links&>(*nodes.emplace_back(std::make_unique<two_links>(redis())));
  engine& carol = engines.emplace_back(std::move(nodes), client_options{.owner = "carol"}, now, 7U);
  for (const clock::duration release_takes : {1ms, 10ms}) {
    links.current = &links.first;
    links.first.delayed = true;
    auto& wait = carol.acquire(carol.define("job"));
    run_for(10ms);
    links.current = &links.second;
    redis().latency = release_takes;
    wait.handle.lock()->cancel();
    run_for(5ms);
    redis().latency = round_trip;
    links.first.delayed = false;
    run_for(0ms);
    ASSERT_TRUE(redis().has("job"));
    run_for(20ms);
    ASSERT_FALSE(redis().has("job"));
  }
}

TEST_F(release, follows_an_acquire_that_a_redlock_node_fails_only_after_the_release_began) {
  engine& client = connect({}, 3);
  const spec_ptr lock = client.define("job");
  finish(client.release(take(client, lock)));
  servers[2].latency = 100ms;
  servers[2].intercept = [](const command& words) {
    return words[0] == "SET" ? std::optional{reply{.type = reply_type::unknown}} : std::nullopt;
  };
  finish(client.release(take(client, lock)));
  ASSERT_EQ(servers[2].releases_of_late_tokens, 0);
  run_for(1s);
  EXPECT_EQ(servers[2].releases_of_late_tokens, 1);
}

TEST_F(release, is_repeated_whatever_error_it_meets) {
  const std::vector<reply> errors{
      {.cause = errc::tls, .text = "the handshake failed"},
      {.cause = errc::protocol, .text = "that is no reply"},
      detail::testing::error_reply("NOPERM this user may not run that"),
      detail::testing::error_reply("ERR the service is under maintenance")};
  for (const reply& error : errors) {
    const hold_ptr held = take(alice, alices);
    redis().intercept = [&](const command&) { return error; };
    alice.release(held);
    EXPECT_LE(requests_during([&] { run_for(3s); }), 12U) << error.text;
    ASSERT_TRUE(redis().has("job")) << error.text;
    redis().intercept = nullptr;
    run_for(2s);
    ASSERT_FALSE(redis().has("job")) << error.text;
  }
}

TEST_F(release, is_given_up_after_a_minute_of_refusals) {
  const hold_ptr held = take(alice, alice.define("job", {.ttl = 1h}));
  redis().intercept = [](const command&) { return detail::testing::error_reply("NOPERM"); };
  alice.release(held);
  run_for(71s);
  EXPECT_EQ(requests_during([&] { run_for(10min); }), 0U);
}

TEST_F(release, has_its_whole_minute_of_refusals_after_a_long_outage) {
  const hold_ptr held = take(alice, alice.define("job", {.ttl = 1h}));
  redis().down = true;
  alice.release(held);
  run_for(5min);
  redis().down = false;
  redis().intercept = [](const command&) { return detail::testing::error_reply("NOPERM"); };
  run_for(50s);
  ASSERT_TRUE(redis().has("job"));
  redis().intercept = nullptr;
  run_for(11s);
  EXPECT_FALSE(redis().has("job"));
}

TEST_F(release, takes_a_waiter_out_of_the_queue_while_its_slot_migrates) {
  take(bob, bobs);
  alice.acquire(alices);
  auto& leaving = alice.acquire(alices, 100ms);
  run_for(50ms);
  ASSERT_EQ(queued("job"), 2);
  redis().intercept = [](const command& words) {
    const bool several = words[0].starts_with("EVAL") && words[2] != "1";
    return several ? std::optional{detail::testing::error_reply("TRYAGAIN")} : std::nullopt;
  };
  finish(leaving);
  run_for(round_trip);
  EXPECT_EQ(queued("job"), 1);
}

TEST_F(release, in_the_background_is_never_overtaken_by_the_next_try) {
  for (const bool sent_twice : {false, true}) {
    const hold_ptr held = take(alice, alices);
    finish(alice.release(take(alice, alice.define("warm"))));
    redis().intercept = [failures = sent_twice ? 1 : 0](const command& words) mutable {
      return words[0] == "EVALSHA" && failures-- > 0
                 ? std::optional{detail::testing::error_reply("NOSCRIPT")}
                 : std::nullopt;
    };
    detail::start_release(alice.core, held);
    const auto& next = finish(alice.acquire(alices, 0s));
    ASSERT_TRUE(next.value);
    EXPECT_TRUE(sent_twice || next.took == round_trip);
    finish(alice.release(next.value));
  }
}

// The keys `{a}...` are on a master that refuses connections, and `b` is on the other.
struct beside_a_dead_master : two_clients {
  beside_a_dead_master() {
    std::vector<hold_ptr> held;
    while (held.size() < 500) {
      held.push_back(
          take(client, client.define("{a}" + std::to_string(held.size()), {.ttl = 1min})));
    }
    redis().intercept = [this](const command& words) {
      const bool dead =
          std::ranges::any_of(words, [](auto& each) { return each.starts_with("{a}"); });
      return dead ? std::optional{reply{.text = "connection refused"}} : fault(words);
    };
    for (const hold_ptr& each : held) {
      finish(client.release(each));
    }
  }

  engine& connect_to_cluster() {
    redis().sharded = true;
    return connect();
  }

  engine& client = connect_to_cluster();
  std::function<std::optional<reply>(const command&)> fault = [](const command&) {
    return std::nullopt;
  };
};

TEST_F(beside_a_dead_master, a_failed_release_is_repeated_at_once) {
  const hold_ptr held = take(client, client.define("b"));
  const auto blip_ends = now + 10ms;
  fault = [&](const command&) {
    return now < blip_ends ? std::optional{reply{.text = "connection refused"}} : std::nullopt;
  };
  finish(client.release(held));
  ASSERT_TRUE(redis().has("b"));
  run_for(60ms);
  EXPECT_FALSE(redis().has("b"));
}

TEST_F(beside_a_dead_master, its_releases_go_soon_if_it_comes_back_further_away_than_the_other) {
  redis().intercept = [this](const command& words) {
    const bool far = std::ranges::any_of(words, [](auto& each) { return each.starts_with("{a}"); });
    redis().latency = far ? 400ms : round_trip;
    return std::nullopt;
  };
  for (const auto limit = now + 4s; now < limit; run_for(50ms)) {
    finish(client.release(take(client, client.define("b"))));
  }
  EXPECT_EQ(redis().call({"DBSIZE"}).integer, 0);
}

TEST_F(beside_a_dead_master, a_late_acquire_is_released_even_if_it_shares_their_backlog) {
  for (const char* name : {"b", "d"}) {
    command late;
    fault = [&](const command& words) -> std::optional<reply> {
      if (words[0] != "SET") {
        return std::nullopt;
      }
      late = words;
      return reply{.type = reply_type::unknown, .text = "silence"};
    };
    auto& attempt = client.acquire(client.define(name), 0s);
    run_for(0ms);
    detail::cancel(attempt.handle);
    run_for(100ms);
    redis().call(late);
    ASSERT_TRUE(redis().has(name));
    run_for(1s);
    EXPECT_FALSE(redis().has(name)) << name;
  }
}

using release_behind_a_proxy = two_clients;

TEST_F(release_behind_a_proxy, is_not_held_up_by_a_dead_server_in_its_batch) {
  const hold_ptr doomed = take(alice, alice.define("on a dead server"));
  const hold_ptr held = take(alice, alices);
  redis().intercept = [](const command& words) {
    const reply refusal = detail::testing::error_reply("ERR Connection refused");
    return words.at(3) == "on a dead server" ? std::optional{refusal} : std::nullopt;
  };
  auto& first = alice.release(doomed);
  EXPECT_EQ(finish(alice.release(held)).value, release_result::released);
  EXPECT_EQ(finish(first).value, release_result::unconfirmed);
}

}  // namespace
}  // namespace redlatch::machines
