// A hold whose key outlasts its ttl: a repair writes all of its time, and however the hold ends,
// its release outlasts an outage.

#include <redlatch/detail/lock/adopt_op.hpp>
#include <redlatch/detail/lock/close_op.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct extended_hold : two_clients {
  pending<bool>& extend(engine& client, const hold_ptr& held) {
    return finish(client.start<bool>(
        [&](auto done) { detail::start_extend(client.core, held, 1h, std::move(done)); }));
  }

  template <class Action>
  void expect_release_after_an_outage(Action end_the_hold) {
    redis().down = true;
    end_the_hold();
    run_for(10s);
    ASSERT_TRUE(redis().has("job"));
    redis().down = false;
    run_for(1s);
    EXPECT_FALSE(redis().has("job"));
  }

  lock_options brief{.ttl = 5s};
};

TEST_F(extended_hold, is_released_if_the_extension_was_not_confirmed) {
  const hold_ptr held = take(alice, alice.define("job", brief));
  redis().latency = 1min;
  ASSERT_EQ(extend(alice, held).code(), errc::unavailable);
  redis().latency = round_trip;
  expect_release_after_an_outage([&] { finish(alice.release(held)); });
}

TEST_F(extended_hold, is_released_by_a_client_that_has_closed) {
  ASSERT_TRUE(extend(alice, take(alice, alice.define("job", brief))).value);
  expect_release_after_an_outage([&] {
    finish(alice.start<detail::nothing>(
        [&](auto done) { detail::close_op::start(alice.core, 0s, std::move(done)); }));
  });
}

TEST_F(extended_hold, is_released_by_its_adopter) {
  redis().call({"SET", "job", "detached", "PX", "3600000"});
  const auto& adopted = finish(bob.start<hold_ptr>([&](auto done) {
    detail::start_adopt(bob.core, bob.define("job", brief), "detached", detail::owner_kind::lease,
                        std::move(done));
  }));
  ASSERT_TRUE(adopted.value);
  expect_release_after_an_outage([&] { finish(bob.release(adopted.value)); });
}

TEST_F(extended_hold, is_released_from_the_last_redlock_node_once_it_is_lost) {
  engine& client = connect({}, 3);
  const hold_ptr held = take(client, client.define("job", brief));
  ASSERT_TRUE(extend(client, held).value);
  servers[1].call({"DEL", "job"});
  servers[2].call({"DEL", "job"});
  run_for(3s);
  ASSERT_FALSE(stands(held));
  expect_release_after_an_outage([&] { finish(client.release(held)); });
}

// As after a restart from a snapshot, or a failover to a server whose clock is ahead.
TEST_F(extended_hold, gets_its_time_back_at_the_next_renewal_if_the_server_has_lost_some) {
  engine& client = connect({.clock_offset = 2s});
  const hold_ptr held = take(client, client.define("job"));
  ASSERT_TRUE(extend(client, held).value);
  redis().call({"PEXPIRE", "job", "30000"});
  run_for(11s);
  const auto key_ends = now + std::chrono::milliseconds{redis().ttl("job")};
  EXPECT_GE(key_ends, held->validity.end() + 2s + detail::drift(59min));
  EXPECT_LE(key_ends, now + 1h);
}

TEST_F(extended_hold, keeps_its_time_when_every_redlock_node_restarts_in_turn) {
  engine& client = connect({.longest_ttl = 1h}, 3);
  const hold_ptr held = take(client, client.define("job", brief));
  ASSERT_TRUE(extend(client, held).value);
  for (std::size_t node = 0; node < 3; ++node) {
    restart_empty(servers[node]);
    run_for(1min);
    EXPECT_GE(servers[node].ttl("job"), held->validity.remaining(now) / 1ms);
  }
  for (std::size_t node = 0; node < 3; ++node) {
    for (fake_node* link : servers[node].clients) {
      link->delayed = true;
    }
  }
  engine& rival = connect({.longest_ttl = 1h}, 3);
  EXPECT_FALSE(finish(rival.acquire(rival.define("job", brief), 20s)).value);
  EXPECT_TRUE(stands(held));
}

TEST_F(extended_hold, of_several_names_is_repaired_for_the_time_of_the_extension) {
  engine& client = connect({.longest_ttl = 1h}, 3);
  const hold_ptr held = take(client, client.define_all({"a", "b"}, brief));
  run_for(10ms);
  restart_empty(redis());
  ASSERT_TRUE(extend(client, held).value);
  run_for(1min);
  EXPECT_GE(std::min(redis().ttl("a"), redis().ttl("b")), held->validity.remaining(now) / 1ms);
}

}  // namespace
}  // namespace redlatch::machines
