// The exact deadlines of a wait, and its races with a release, for every kind.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct deadlines : two_clients, ::testing::WithParamInterface<kind> {
  static spec_ptr define(engine& client, kind which) {
    if (which == kind::multi_mutex) {
      return client.define_all({"job", "other"});
    }
    return client.define("job", {}, which, which == kind::semaphore ? 1 : 0);
  }

  // Gives back what a wait has won, and lets the wait list close.
  void expect_no_trace_after(const pending<hold_ptr>& wait) {
    EXPECT_FALSE(wait.error);
    if (wait.value) {
      alice.release(wait.value);
    }
    run_for(5 * round_trip);
    EXPECT_EQ(redis().call({"DBSIZE"}).integer, 0);
    run_for(1s);
  }

  spec_ptr lock = define(alice, GetParam());
  spec_ptr rival = define(bob, GetParam() == kind::reader ? kind::writer : GetParam());
};
INSTANTIATE_TEST_SUITE_P(, deadlines,
                         ::testing::Values(kind::mutex, kind::recursive_mutex, kind::fair_mutex,
                                           kind::multi_mutex, kind::reader, kind::writer,
                                           kind::semaphore, kind::redisson_mutex));

TEST_P(deadlines, a_wait_ends_at_its_deadline_and_leaves_the_queue) {
  take(bob, rival);
  const auto& wait = finish(alice.acquire(lock, 3s));
  EXPECT_TRUE(!wait.value && !wait.error);
  EXPECT_EQ(wait.took, 3s + (lock->uses_queue ? round_trip : 0s));
  EXPECT_EQ(queued("job"), 0);
  EXPECT_THAT(alice.events, ::testing::ElementsAre(event_type::timed_out));
}

TEST_P(deadlines, a_wait_keeps_a_deadline_that_passes_while_it_reads_a_refusal) {
  take(bob, rival);
  alice.clock_read_time = 1us;
  for (auto timeout = 400'000us; timeout < 400'040us; ++timeout) {
    redis().latency = 400ms;
    auto& wait = alice.acquire(lock, timeout);
    run_for(100ms);
    redis().frozen = true;
    ASSERT_LT(finish(wait).took, timeout + first_attempt_time + (3 * cleanup_time));
    redis().frozen = false;
    redis().latency = round_trip;
    run_for(5s);
  }
}

TEST_P(deadlines,
       on_a_silent_server_a_try_gets_io_timeout_and_a_wait_at_least_the_first_attempt_time) {
  redis().frozen = true;
  for (const auto& [timeout, ends] :
       {std::pair{0ms, 2000ms}, std::pair{400ms, 400ms}, std::pair{1ms, first_attempt_time}}) {
    const auto& wait = finish(alice.acquire(lock, timeout));
    EXPECT_EQ(wait.code(), errc::unavailable);
    EXPECT_EQ(wait.took, ends + cleanup_time);
  }
}

TEST_P(deadlines, an_endless_wait_gives_up_at_outage_timeout) {
  finish(alice.release(take(alice, lock)));
  redis().down = true;
  const auto& wait = finish(alice.acquire(lock));
  EXPECT_EQ(wait.code(), errc::unavailable);
  // A `multi_mutex` starts to wait after its first pass has failed.
  EXPECT_EQ(wait.took, 30s + (lock->all_keys ? round_trip : 0s));
}

TEST_P(deadlines, a_release_just_before_the_deadline_is_no_error) {
  for (auto early = 0us; early < 5ms; early += 500us) {
    const hold_ptr held = take(bob, rival);
    auto& wait = alice.acquire(lock, 600ms);
    run_for(600ms - early);
    bob.release(held);
    EXPECT_TRUE(finish(wait).value || early < 3 * round_trip) << early.count();
    expect_no_trace_after(wait);
  }
}

TEST_P(deadlines, a_release_at_any_instant_of_a_waits_start_is_noticed_at_once) {
  for (auto delay = 0us; delay < 5ms; delay += 250us) {
    const hold_ptr held = take(bob, rival);
    auto& wait = alice.acquire(lock);
    run_for(delay);
    bob.release(held);
    EXPECT_TRUE(finish(wait).value);
    EXPECT_LE(wait.took, delay + 4 * round_trip) << delay.count();
    expect_no_trace_after(wait);
  }
}

TEST_P(deadlines, cancelling_at_any_instant_keeps_nothing) {
  constexpr auto released_at = 4ms;
  for (auto delay = 0us; delay < 8ms; delay += 500us) {
    const hold_ptr held = take(bob, rival);
    auto& wait = alice.acquire(lock);
    run_for(std::min<clock::duration>(delay, released_at));
    if (delay < released_at) {
      detail::cancel(wait.handle);
    }
    bob.release(held);
    run_for(std::max<clock::duration>(delay - released_at, 0s));
    detail::cancel(wait.handle);
    expect_no_trace_after(finish(wait));
  }
}

}  // namespace
}  // namespace redlatch::machines
