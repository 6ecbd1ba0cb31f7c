// acquire_op and acquire_call: the requests that they send.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

using ::testing::ElementsAre;
using acquire = two_clients;

TEST_F(acquire, a_free_lock_costs_one_set_and_is_valid_from_the_send_time) {
  const auto sent = now;
  const auto& got = finish(alice.acquire(alices));
  EXPECT_EQ(got.took, round_trip);
  EXPECT_THAT(redis().requests,
              ElementsAre(command{"SET", "job", alice.token(got.value), "NX", "PX", "30000"}));
  EXPECT_EQ(got.value->validity.end(), sent + 30s - 302ms);
}

TEST_F(acquire, clock_offset_is_taken_off_the_validity) {
  engine& careful = connect({.clock_offset = 5s});
  const auto sent = now;
  EXPECT_EQ(take(careful, careful.define("job"))->validity.end(), sent + 25s - 302ms);
}

TEST_F(acquire, a_wait_that_outlasts_outages_reports_each_outage_timeout) {
  finish(alice.release(take(alice, alices)));
  redis().down = true;
  auto& wait = alice.acquire(alice.define("job", {.outlast_outages = true}));
  run_for(100s);
  EXPECT_EQ(alice.core.metrics.snapshot().errors, 3U);
  redis().down = false;
  EXPECT_TRUE(finish(wait).value);
}

TEST_F(acquire, a_server_that_never_answered_is_waited_for_only_if_asked) {
  redis().down = true;
  EXPECT_EQ(finish(alice.acquire(alices)).took, round_trip);
  engine& patient = connect({.wait_for_server = true});
  auto& wait = patient.acquire(patient.define("job"));
  run_for(10s);
  redis().down = false;
  EXPECT_TRUE(finish(wait).value);
  EXPECT_LE(wait.took, 10s + 200ms + round_trip);
}

TEST_F(acquire, no_more_than_a_window_of_requests_is_open_and_a_try_behind_it_ends_on_time) {
  redis().frozen = true;
  for (int index = 0; index < 1500; ++index) {
    alice.acquire(alice.define(std::to_string(index)), 1min);
  }
  EXPECT_EQ(alice.core.nodes.loop.open_requests(), 1024U);
  const auto& tried = finish(alice.acquire(alices, 0s));
  EXPECT_EQ(tried.code(), errc::unavailable);
  EXPECT_LE(tried.took, 2s + cleanup_time);
}

TEST_F(acquire, a_semaphore_has_one_size_also_when_its_key_has_just_expired) {
  const spec_ptr two = bob.define("pool", {}, kind::semaphore, 2);
  take(bob, two);
  take(bob, two);
  auto& wait = bob.acquire(two);
  run_for(10ms);
  redis().call({"DEL", "pool"});
  const auto& other_size = finish(alice.acquire(alice.define("pool", {}, kind::semaphore, 10), 0s));
  EXPECT_EQ(other_size.code(), errc::invalid_argument);
  EXPECT_TRUE(finish(wait).value);
}

}  // namespace
}  // namespace redlatch::machines
