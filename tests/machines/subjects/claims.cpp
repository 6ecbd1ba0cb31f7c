// The first request of `once`.

#include <redlatch/detail/lock/claim_op.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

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

TEST_F(first_claim, without_scripts_gives_no_result_without_its_fingerprint) {
  const std::string record = detail::record_key(*alices);
  redis().call({"HSET", record, "result", "paid", "fingerprint", "100 EUR"});
  redis().intercept = [&, commands = 0](const command&) mutable {
    if (++commands == 2) {
      redis().call({"DEL", record});  // It expires after the first read.
    }
    return std::optional<reply>{};
  };
  const auto& found = finish(claim(connect({.scripting = false}))).value.record;
  EXPECT_EQ(found.at(detail::result_field).text, "paid");
  EXPECT_EQ(found.at(detail::fingerprint_field).text, "100 EUR");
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

}  // namespace
}  // namespace redlatch::machines
