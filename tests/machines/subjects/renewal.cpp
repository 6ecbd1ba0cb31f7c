// renewer, renew_op and fence_op.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

using detail::testing::error_reply;
using ::testing::ElementsAre;
using renewal = two_clients;

TEST_F(renewal, comes_at_a_third_of_the_ttl) {
  const hold_ptr held = take(alice, alices);
  EXPECT_EQ(requests_during([&] { run_for(10s - round_trip - 1ns); }), 0U);
  EXPECT_EQ(requests_during([&] { run_for(1ns); }), 1U);
  run_for(1h);
  EXPECT_TRUE(stands(held));
  EXPECT_EQ(alice.core.metrics.snapshot().renewals, 360U);
}

TEST_F(renewal, forgets_the_holds_that_ran_out_before_their_threads_ended) {
  const auto brief = alice.define("job", {.ttl = 1s, .auto_renew = false});
  std::vector<std::weak_ptr<detail::hold>> all;
  for (std::uint64_t id = 1; id <= 300; ++id) {
    const detail::owner thread{id};
    auto& locked = finish(alice.start<hold_ptr>([&](auto done) {
      detail::start_acquire(alice.core,
                            {.spec = brief, .by = detail::owner_kind::thread, .who = thread},
                            std::move(done));
    }));
    all.emplace_back(std::exchange(locked.value, nullptr));
    run_for(2s);
    if (id > 1) {
      thread.end();
    }
  }
  EXPECT_LE(std::ranges::count(all, false, &std::weak_ptr<detail::hold>::expired), 64);
  EXPECT_FALSE(all.front().expired()) << "its thread may still unlock";
}

TEST_F(renewal, rides_out_an_outage_until_just_before_the_end) {
  const hold_ptr held = take(alice, alices);
  redis().down = true;
  run_for(held->validity.end() - now - 10ms);
  redis().down = false;
  run_for(1min);
  EXPECT_TRUE(stands(held));
  EXPECT_THAT(alice.events, ElementsAre(event_type::acquired, event_type::renewal_failed));
}

TEST_F(renewal, survives_a_lost_request_if_answers_take_a_sixth_of_the_ttl_less_the_offset) {
  engine& client = connect({.clock_offset = 600ms});
  redis().latency = 400ms;
  const hold_ptr held = take(client, client.define("job", {.ttl = 3s}));
  redis().frozen = true;
  run_until([&] { return held->failing; }, 3s);
  redis().frozen = false;
  run_for(1min);
  EXPECT_TRUE(stands(held));
  EXPECT_THAT(client.events, ElementsAre(event_type::acquired, event_type::renewal_failed));
}

TEST_F(renewal, a_hold_is_lost_exactly_at_its_end_and_for_good) {
  const hold_ptr held = take(alice, alices);
  const auto end = held->validity.end();
  redis().frozen = true;
  run_for(end - now);
  EXPECT_THAT(alice.lost_at, ElementsAre(end));
  redis().frozen = false;
  run_for(1s);
  EXPECT_FALSE(stands(held));
  EXPECT_EQ(finish(alice.release(held)).value, release_result::lost);
  run_for(round_trip);
  EXPECT_FALSE(redis().has("job"));
}

TEST_F(renewal, a_deleted_key_is_found_by_the_next_one) {
  const auto sent = now;
  take(alice, alices);
  redis().call({"DEL", "job"});
  run_for(11s);
  EXPECT_THAT(alice.lost_at, ElementsAre(sent + 10s + round_trip));
}

TEST_F(renewal, finds_a_deleted_key_although_the_other_name_of_its_hold_fails_first) {
  redis().sharded = true;
  engine& client = connect();
  const spec_ptr both = client.define_all({"a", "b"});
  for (const bool verifies : {false, true}) {
    redis().intercept = nullptr;
    const hold_ptr held = take(client, both);
    redis().call({"DEL", "b"});
    redis().intercept = [](const command& words) {
      const bool renews_a = words[0].starts_with("EVAL") && words[3] == "a";
      return renews_a ? std::optional{error_reply("NOREPLICAS")} : std::nullopt;
    };
    if (verifies) {
      client.start<bool>([&](auto done) { start_extend(client.core, held, 0ms, std::move(done)); });
    }
    run_for(verifies ? 1s : 11s);
    EXPECT_FALSE(stands(held)) << verifies;
    redis().call({"DEL", "a"});
  }
}

struct many_renewals : fixture {
  void take_many(engine& client, const std::string& name = "lock ") {
    for (int index = 0; index < 300; ++index) {
      client.acquire(client.define(name + std::to_string(index), {.ttl = 3s}));
    }
    run_for(100ms);
  }
};

TEST_F(many_renewals, go_in_batches_with_and_without_scripts) {
  for (const bool scripting : {true, false}) {
    engine& client = connect({.key_prefix = scripting ? "a" : "b", .scripting = scripting});
    take_many(client);
    EXPECT_EQ(requests_during([&] { run_for(1s); }), 2U);
    EXPECT_EQ(client.core.metrics.snapshot().renewals, 300U);
    client.paused = true;
  }
}

TEST_F(many_renewals, are_regrouped_for_a_sharded_database) {
  redis().intercept = [](const command& words) {
    const bool several = words[0].starts_with("EVAL") && words[2] != "1" &&
                         detail::hash_slot(words[3]) != detail::hash_slot(words[4]);
    return several ? std::optional{error_reply("CROSSSLOT")} : std::nullopt;
  };
  engine& client = connect();
  take_many(client);
  run_for(4s);
  EXPECT_EQ(client.core.metrics.snapshot().current_holds, 300U);
}

TEST_F(many_renewals, of_one_slot_stay_in_their_batch_after_an_outage) {
  redis().sharded = true;
  engine& client = connect({.key_prefix = "{slot}", .scripting = false});
  take_many(client);
  redis().down = true;
  run_for(1s);
  redis().down = false;
  EXPECT_EQ(requests_during([&] { run_for(500ms); }), 2U);
  EXPECT_EQ(client.core.metrics.snapshot().renewals, 300U);
}

TEST_F(many_renewals, of_one_slot_stay_in_their_batch_while_another_slot_migrates) {
  redis().sharded = true;
  engine& client = connect();
  client.acquire(client.define("{moving}a", {.ttl = 3s}));
  client.acquire(client.define("{moving}b", {.ttl = 3s}));
  take_many(client, "{staying}");
  bool loading = true;
  redis().intercept = [&](const command& words) -> std::optional<reply> {
    if (words[3].starts_with("{moving}")) {
      return words[2] == "1" ? std::nullopt : std::optional{error_reply("TRYAGAIN")};
    }
    return loading ? std::optional{error_reply("LOADING")} : std::nullopt;
  };
  run_for(1s);
  loading = false;
  EXPECT_EQ(requests_during([&] { run_for(500ms); }), 2U);
  EXPECT_EQ(client.core.metrics.snapshot().renewals, 302U);
}

TEST_F(many_renewals, of_a_migrating_slot_get_through_while_their_holders_verify) {
  redis().sharded = true;
  engine& client = connect({.key_prefix = "{moving}"});
  const std::vector holds{take(client, client.define("a", {.ttl = 3s})),
                          take(client, client.define("b", {.ttl = 3s}))};
  redis().intercept = [](const command& words) {
    return words[2] == "1" ? std::nullopt : std::optional{error_reply("TRYAGAIN")};
  };
  for (const auto end = now + 4s; now < end; run_for(500us)) {
    for (const hold_ptr& each : holds) {
      client.start<bool>([&](auto done) { start_extend(client.core, each, 0ms, std::move(done)); });
    }
  }
  EXPECT_EQ(client.core.metrics.snapshot().current_holds, 2U);
}

TEST_F(many_renewals, stay_in_their_batch_after_an_error_that_concerns_no_key) {
  for (const std::string code : {"NOAUTH", "OOM"}) {
    redis().sharded = true;
    engine& client = connect({.key_prefix = "{" + code + "}"});
    take_many(client);
    run_for(1s);  // The server now has the script.
    redis().intercept = [&](const command&) { return error_reply(code); };
    run_for(1s);
    redis().intercept = nullptr;
    EXPECT_EQ(requests_during([&] { run_for(500ms); }), 2U) << code;
    EXPECT_EQ(client.core.metrics.snapshot().renewals, 600U) << code;
    client.paused = true;
  }
}

TEST_F(many_renewals, lose_only_the_hold_whose_key_is_denied) {
  for (const std::size_t nodes : {1U, 3U}) {
    const std::string prefix = std::to_string(nodes);
    engine& client = connect({.key_prefix = prefix}, nodes);
    take_many(client);
    for (fake_server& each : servers) {
      each.intercept = [denied = prefix + "lock 7"](const command& words) {
        return std::ranges::count(words, denied) > 0 ? std::optional{error_reply("NOPERM")}
                                                     : std::nullopt;
      };
    }
    run_for(4s);
    EXPECT_EQ(client.core.metrics.snapshot().current_holds, 299U) << nodes;
    client.paused = true;
  }
}

using fence = fixture;

TEST_F(fence, the_largest_proposal_is_written_back_to_every_node) {
  engine& client = connect({}, 3);
  const std::string counter = detail::companion("job", "fence");
  servers[0].call({"SET", counter, "9000000000000000 earlier"});
  const hold_ptr held = take(client, client.define("job"));
  const auto& got = finish(client.start<std::uint64_t>(
      [&](auto done) { detail::start_fence(client.core, held, std::move(done)); }));
  EXPECT_EQ(got.value, 9'000'000'000'000'001U);
  EXPECT_EQ(got.took, 2 * round_trip);
  EXPECT_EQ(servers[2].get(counter), "9000000000000001 " + client.token(held));
}

// A late repair can put a detached token back on a node after a rival has held the lock there.
TEST_F(fence, that_two_tokens_have_written_is_given_to_neither_again) {
  engine& client = connect({}, 3);
  const hold_ptr first = take(client, client.define("job"));
  const hold_ptr second = take(client, client.define("other"));
  // This loads the script, which `ask` calls by its hash.
  finish(client.start<std::uint64_t>(
      [&](auto done) { detail::start_fence(client.core, second, std::move(done)); }));
  const auto ask = [&](const hold_ptr& who, std::int64_t minimum) {
    redis().call({"SET", "job", client.token(who)});
    const auto request =
        client.core.nodes.scripts().fence(*who, "job", static_cast<std::uint64_t>(minimum));
    return redis().call(request.commands.front()).integer;
  };
  for (const hold_ptr& adopted : {first, second}) {
    const std::int64_t shared = ask(first, 0);
    ASSERT_EQ(ask(second, shared), shared);
    EXPECT_GT(ask(adopted, 0), shared);
  }
}

TEST_F(fence, is_refused_to_a_hold_that_the_server_has_lost) {
  engine& client = connect();
  const hold_ptr held = take(client, client.define("job"));
  redis().call({"DEL", "job"});
  const auto& got = finish(client.start<std::uint64_t>(
      [&](auto done) { detail::start_fence(client.core, held, std::move(done)); }));
  EXPECT_EQ(got.code(), errc::lease_lost);
  EXPECT_FALSE(stands(held));
}

}  // namespace
}  // namespace redlatch::machines
