// guarded_op, claim_op and sleep_op.

#include <redlatch/detail/lock/claim_op.hpp>
#include <redlatch/detail/lock/close_op.hpp>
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

struct first_claim : two_clients {
  detail::cancel_handle latest;

  pending<detail::claim_reply>& claim(engine& client, clock::duration timeout = 10s) {
    return client.start<detail::claim_reply>([&](auto done) {
      latest = detail::start_claim(client.core, client.define("job"), {"", 1h, timeout},
                                   std::move(done));
    });
  }
};

TEST_F(first_claim, takes_a_free_lock_and_leaves_a_busy_one_in_one_request_each) {
  EXPECT_EQ(requests_during([&] {
              EXPECT_TRUE(finish(claim(alice)).value.hold);
              EXPECT_FALSE(finish(claim(bob)).value.hold);
              run_for(1s);
            }),
            2U);
  EXPECT_EQ(redis().call({"HGET", detail::record_key(*alices), "attempt"}).text, "1");
}

TEST_F(first_claim, that_is_sent_twice_counts_one_attempt) {
  redis().frozen = true;
  auto& result = claim(alice);
  run_for(3s);
  redis().frozen = false;
  EXPECT_TRUE(finish(result).value.hold);
  EXPECT_EQ(result.value.record.at(detail::attempt_field).text, "0");
}

TEST_F(first_claim, that_arrives_late_does_not_shorten_its_hold) {
  const hold_ptr held = finish(claim(alice)).value.hold;
  const command late = redis().requests.back();
  finish(alice.start<bool>(
      [&](auto done) { detail::start_extend(alice.core, held, 1h, std::move(done)); }));
  redis().call(late);
  EXPECT_GT(redis().ttl("job"), 3'590'000);
}

TEST_F(first_claim, waits_for_room_in_the_window_of_acquires) {
  redis().call({"HSET", detail::record_key(*alices), "result", "paid"});
  redis().latency = 700ms;
  for (int index = 0; index < 1024; ++index) {
    claim(alice, 0s);
  }
  auto& one_more = claim(alice, 0s);
  auto& impatient = claim(alice, 300ms);
  EXPECT_EQ(alice.core.nodes.loop.open_requests(), 1024U);
  EXPECT_EQ(finish(impatient).code(), errc::unavailable);
  EXPECT_EQ(impatient.took, 300ms);
  EXPECT_EQ(finish(one_more).value.record.at(detail::result_field).text, "paid");
}

TEST_F(first_claim, is_not_sent_if_its_turn_comes_too_late_for_an_answer) {
  redis().call({"HSET", detail::record_key(*alices), "result", "paid"});
  redis().latency = 200ms;
  finish(claim(alice));
  std::vector<pending<detail::claim_reply>*> calls;
  const auto sent = requests_during([&] {
    for (int index = 0; index < 2000; ++index) {
      calls.push_back(&claim(alice, 350ms));
    }
    run_for(350ms);
  });
  EXPECT_EQ(sent, 1024U);
  EXPECT_FALSE(calls.front()->error);
  EXPECT_EQ(calls.back()->code(), errc::unavailable);
}

TEST_F(first_claim, that_has_little_time_does_not_make_its_request_time_out) {
  redis().latency = 800ms;
  EXPECT_EQ(finish(claim(alice, 300ms)).took, 320ms);
  run_for(500ms);
  EXPECT_FALSE(alice.core.nodes.health[0].failed);
  EXPECT_EQ(alice.core.nodes.health[0].round_trip, 800ms);
}

TEST_F(first_claim, that_is_cancelled_ends_at_once_and_leaves_no_key) {
  redis().latency = 500ms;
  auto& cancelled = claim(alice);
  run_for(100ms);
  detail::cancel(latest);
  EXPECT_FALSE(finish(cancelled).value.hold);
  EXPECT_EQ(cancelled.took, 120ms);
  run_for(2s);
  EXPECT_FALSE(redis().has("job"));
}

TEST_F(first_claim, ends_with_the_caller_s_wait_and_leaves_no_key) {
  redis().frozen = true;
  const auto& result = finish(claim(alice, 400ms));
  EXPECT_EQ(result.code(), errc::unavailable);
  EXPECT_EQ(result.took, 400ms + cleanup_time);
  redis().frozen = false;
  run_for(1s);
  EXPECT_FALSE(redis().has("job"));
}

using sleeping = two_clients;

TEST_F(sleeping, lasts_its_time_unless_the_client_closes) {
  const auto sleep = [&]() -> auto& {
    return alice.start<detail::nothing>(
        [&](auto done) { detail::sleep_op::start(alice.core, 5min, std::move(done)); });
  };
  EXPECT_EQ(finish(sleep()).took, 5min);
  auto& cut_short = sleep();
  alice.start<detail::nothing>(
      [&](auto done) { detail::close_op::start(alice.core, 0s, std::move(done)); });
  EXPECT_EQ(finish(cut_short).took, 0s);
}

}  // namespace
}  // namespace redlatch::machines
