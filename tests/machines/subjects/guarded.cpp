// guarded_op and sleep_op.

#include <redlatch/detail/lock/close_op.hpp>
#include <redlatch/detail/lock/guarded_checks.hpp>
#include <redlatch/detail/lock/guarded_op.hpp>
#include <redlatch/detail/lock/sleep_op.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct guarded : two_clients {
  using replies = pending<std::vector<reply>>;

  replies& run(decltype(&detail::start_execute) start, command words) {
    return alice.start<std::vector<reply>>([&](auto done) {
      start(alice.core, held, detail::checked_batch(alice.core.nodes, *alices, {words}),
            std::move(done));
    });
  }
  replies& execute(command words = {"INCR", "n"}) {
    return run(detail::start_execute, std::move(words));
  }
  replies& commit() { return run(detail::start_commit, {"INCR", "n"}); }

  /// The next sending gets no answer. It runs now, or is kept in `late`.
  void lose_next_sending(bool runs) {
    redis().intercept = [this, runs, armed = true](const command& words) mutable {
      if (!armed || std::ranges::count(words, "INCR") == 0) {
        return std::optional<reply>{};
      }
      armed = false;
      late = words;
      if (runs) {
        redis().call(words);
      }
      return std::optional{reply{.type = reply_type::unknown}};
    };
  }

  hold_ptr held = take(alice, alices);
  command late;
};

TEST_F(guarded, a_commit_is_one_request_and_hands_over) {
  auto& wait = bob.acquire(bobs);
  run_for(10ms);
  const auto& result = finish(commit());
  EXPECT_EQ(result.took, round_trip);
  EXPECT_EQ(result.value.at(0).integer, 1);
  EXPECT_EQ(redis().get("job"), bob.token(finish(wait).value));
  EXPECT_EQ(alice.events.back(), event_type::released);
}

TEST_F(guarded, reads_leave_no_receipt_and_that_of_a_write_outlasts_the_deadline) {
  finish(execute({"GET", "n"}));
  EXPECT_FALSE(redis().has(detail::receipt_key(*held)));
  finish(execute());
  EXPECT_EQ(redis().ttl(detail::receipt_key(*held)), 7999);
}

TEST_F(guarded, a_commit_whose_reply_is_lost_gives_its_replies_and_is_no_loss) {
  lose_next_sending(true);
  EXPECT_EQ(finish(commit()).value.at(0).integer, 1);
  EXPECT_EQ(redis().get("n"), "1");
  EXPECT_TRUE(alice.lost_at.empty());
  EXPECT_EQ(alice.events.back(), event_type::released);
}

TEST_F(guarded, a_sending_that_was_given_up_cannot_run_when_it_arrives_after_all) {
  lose_next_sending(false);
  EXPECT_EQ(finish(execute()).value.at(0).integer, 1);
  EXPECT_EQ(finish(execute()).value.at(0).integer, 2);
  run_for(15min);
  ASSERT_TRUE(stands(held));
  EXPECT_EQ(redis().call(late).type, reply_type::array);
  EXPECT_EQ(redis().get("n"), "2");
}

TEST_F(guarded, after_an_unknown_outcome_even_a_read_settles_it) {
  lose_next_sending(false);
  auto& result = execute();
  run_for(0ms);
  redis().down = true;
  EXPECT_EQ(finish(result).code(), errc::outcome_unknown);
  EXPECT_THAT(result.took, testing::AllOf(testing::Gt(5500ms), testing::Le(6s)));
  redis().down = false;
  EXPECT_EQ(finish(execute({"GET", "n"})).value.at(0).type, reply_type::nil);
  EXPECT_EQ(redis().call(late).type, reply_type::array);
  EXPECT_FALSE(redis().has("n"));
}

TEST_F(guarded, a_receipt_that_may_have_expired_is_no_reason_to_send_again) {
  lose_next_sending(true);
  auto& result = execute();
  run_for(0ms);
  alice.paused = true;
  run_for(9s);
  alice.paused = false;
  EXPECT_EQ(finish(result).code(), errc::outcome_unknown);
  EXPECT_EQ(redis().get("n"), "1");
}

TEST_F(guarded, a_renewal_is_not_sent_again_behind_a_commit_under_min_hold) {
  const spec_ptr lock = alice.define("cron", {.min_hold = 5s});
  held = take(alice, lock);
  redis().intercept = [armed = true](const command&) mutable {
    return std::exchange(armed, false) ? std::optional{detail::testing::error_reply("NOSCRIPT")}
                                       : std::nullopt;
  };
  detail::start_extend(alice.core, held, 30s, [](const auto&) {});
  finish(commit());
  run_for(5s);
  EXPECT_FALSE(redis().has("cron"));
}

TEST_F(guarded, a_commit_that_waits_keeps_its_key_unless_the_lease_is_fixed) {
  for (const bool renewed : {true, false}) {
    finish(alice.release(held));
    const spec_ptr brief = alice.define("job", {.ttl = 1s, .auto_renew = renewed});
    held = take(alice, brief);
    const auto migration_ends = now + 2500ms;
    redis().intercept = [&](const command& words) {
      const bool waits = now < migration_ends && std::ranges::count(words, "INCR") > 0;
      return waits ? std::optional{detail::testing::error_reply("TRYAGAIN")} : std::nullopt;
    };
    EXPECT_EQ(finish(commit()).code(), renewed ? std::nullopt : std::optional{errc::lease_lost});
    EXPECT_EQ(requests_during([&] { run_for(1min); }), 0U);
    EXPECT_FALSE(redis().has("job"));
    redis().intercept = nullptr;
    held = take(alice, alices);
  }
  EXPECT_EQ(redis().get("n"), "1");
}

TEST_F(guarded, a_renewal_that_runs_after_a_commit_but_is_answered_first_does_not_undo_it) {
  finish(alice.release(held));
  // Each name counts as a write, and 256 of them must not look like none.
  for (const std::size_t count : {1U, 256U}) {
    std::vector<std::string> names{"job"};
    while (names.size() < count) {
      names.push_back(std::to_string(names.size()));
    }
    held = take(alice,
                alice.define_all({names.begin(), names.end()}, {.ttl = 3s, .min_hold = 1500ms}));
    redis().latency = 1100ms;
    auto& slow = commit();
    run_for(1ms);
    redis().latency = round_trip;
    EXPECT_FALSE(finish(slow).error);
    run_for(500ms);
    EXPECT_FALSE(redis().has("job")) << count;
  }
}

TEST_F(guarded, a_commit_that_waits_keeps_its_key_through_one_dead_link) {
  finish(alice.release(held));
  held = take(alice, alice.define("job", {.ttl = 1500ms}));
  fake_node& link = *redis().clients.front();
  link.delayed = true;
  auto& result = commit();
  run_until([&] { return alice.core.nodes.health[0].failed; }, 10s);
  link.delayed = false;
  link.cut();
  EXPECT_FALSE(finish(result).error);
}

TEST_F(guarded, a_commit_that_waits_retries_its_renewal_on_a_master_without_the_script) {
  finish(alice.release(held));
  held = take(alice, alice.define("job", {.ttl = 1s, .min_hold = 100ms}));
  const auto since = now;
  redis().intercept = [&](const command& words) -> std::optional<reply> {
    if (now < since + 900ms) {
      return reply{.text = "connection refused"};
    }
    if (std::ranges::count(words, "INCR") > 0) {
      return now < since + 3s ? std::optional{detail::testing::error_reply("TRYAGAIN")}
                              : std::nullopt;
    }
    return words[0] == "EVALSHA" ? std::optional{detail::testing::error_reply("NOSCRIPT none")}
                                 : std::nullopt;
  };
  EXPECT_FALSE(finish(commit()).error);
  run_for(10ms);
  EXPECT_FALSE(redis().has("job"));
}

TEST_F(guarded, a_commit_that_outlasts_its_grant_gives_its_renewals_the_usual_time) {
  auto& wait = bob.acquire(bobs);
  run_for(10ms);
  alice.release(held);
  held = finish(wait).value;
  ASSERT_TRUE(held->short_grant);
  const auto since = now;
  redis().intercept = [&](const command& words) {
    const bool waits = now < since + 5s && std::ranges::count(words, "INCR") > 0;
    return waits ? std::optional{detail::testing::error_reply("TRYAGAIN")} : std::nullopt;
  };
  bob.start<std::vector<reply>>([&](auto done) {
    detail::start_commit(bob.core, held,
                         detail::checked_batch(bob.core.nodes, *held->spec, {{"INCR", "n"}}),
                         std::move(done));
  });
  redis().latency = 900ms;
  run_for(3500ms);
  bool timed_out = false;
  run_until([&] { return timed_out = bob.core.nodes.health[0].failed; }, 1s);
  EXPECT_FALSE(timed_out);
}

TEST_F(guarded, a_frozen_server_gives_an_unknown_outcome_at_the_deadline) {
  redis().frozen = true;
  const auto& result = finish(commit());
  EXPECT_EQ(result.code(), errc::outcome_unknown);
  EXPECT_EQ(result.took, 6s + cleanup_time);
  redis().frozen = false;
  run_for(1s);
  EXPECT_EQ(redis().get("n"), "1");
  EXPECT_FALSE(redis().has("job"));
}

TEST_F(guarded, a_commit_that_finds_its_receipt_late_does_not_wait_for_a_slow_release) {
  redis().latency = 1h;
  auto& result = commit();
  run_for(3900ms);
  redis().latency = 1500ms;
  EXPECT_EQ(finish(result).value.at(0).integer, 1);
  EXPECT_GT(result.took, 5500ms);
  EXPECT_LE(result.took, 6s);
}

TEST_F(guarded, a_commit_that_was_never_sent_is_unavailable_and_still_releases) {
  redis().down = true;
  EXPECT_EQ(finish(commit()).code(), errc::unavailable);
  redis().down = false;
  run_for(1s);
  EXPECT_FALSE(redis().has("n") || redis().has("job"));
}

TEST_F(guarded, close_waits_for_a_commit_that_rides_out_an_outage) {
  redis().down = true;
  const auto& result = commit();
  auto& closed = alice.start<detail::nothing>(
      [&](auto done) { detail::close_op::start(alice.core, 0s, std::move(done)); });
  run_for(1s);
  redis().down = false;
  finish(closed);
  EXPECT_EQ(result.value.at(0).integer, 1);
}

using sleeping = two_clients;

TEST_F(sleeping, lasts_its_time_unless_the_client_closes) {
  const auto sleep = [&]() -> auto& {
    return alice.start<detail::nothing>(
        [&](auto done) { detail::sleep_op::start(alice.core, now + 5min, std::move(done)); });
  };
  EXPECT_EQ(finish(sleep()).took, 5min);
  auto& cut_short = sleep();
  alice.start<detail::nothing>(
      [&](auto done) { detail::close_op::start(alice.core, 0s, std::move(done)); });
  EXPECT_EQ(finish(cut_short).took, 0s);
}

}  // namespace
}  // namespace redlatch::machines
