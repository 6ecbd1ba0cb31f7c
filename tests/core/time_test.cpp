#include <limits>
#include <set>

#include <redlatch/detail/lock/hold_heap.hpp>
#include <redlatch/detail/lock/validity.hpp>
#include <redlatch/detail/runtime/livelock.hpp>
#include <redlatch/detail/util/backoff.hpp>
#include <redlatch/detail/util/lock_order_plan.hpp>
#include <redlatch/detail/util/timeout.hpp>

#include "property.hpp"

namespace redlatch::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using timing = test::property;

constexpr clock::time_point start{1h};

TEST_F(timing, a_hold_ends_before_a_server_clock_that_is_one_percent_fast_expires_it) {
  for (int round = 0; round < 10'000; ++round) {
    const clock::duration ttl = milliseconds{number(min_ttl.count(), max_ttl.count())};
    const auto believed = valid_until(start, ttl, {}) - start;
    // The server also rounds its time down to a millisecond.
    ASSERT_LT(believed + believed / 100, ttl - 1ms);
    ASSERT_GT(believed, ttl / 10 * 9);
  }
}

TEST_F(timing, validity_never_shrinks_and_never_comes_back) {
  for (int round = 0; round < 2000; ++round) {
    validity term;
    auto now = start;
    auto end = now + 50ms;
    bool seen_over = false;
    term.begin(end);
    for (int step = 0; step < 20; ++step) {
      now += milliseconds{number(0, 25)};
      // A thread may read the clock, and act only after another has seen the hold end.
      const auto read = now - milliseconds{number(0, 20)};
      seen_over = seen_over || read >= end;
      if (below(2) == 0) {
        const auto later = now + milliseconds{number(0, 60)};
        ASSERT_EQ(term.prolong(later, read), !seen_over);
        end = std::max(end, later);
      } else {
        ASSERT_EQ(term.remaining(read), seen_over ? 0ns : end - read);
      }
    }
  }
}

TEST_F(timing, waits_saturate) {
  using seconds = std::chrono::duration<double>;
  EXPECT_EQ(to_timeout(std::chrono::hours::max()), forever);
  EXPECT_EQ(to_timeout(std::chrono::nanoseconds::max()), forever);
  EXPECT_EQ(to_timeout(seconds{std::numeric_limits<double>::infinity()}), forever);
  EXPECT_EQ(to_timeout(std::chrono::sys_days::max()), forever);
  EXPECT_EQ(to_timeout(std::chrono::hours::min()), 0ns);
  EXPECT_EQ(to_timeout(std::chrono::steady_clock::time_point::min()), 0ns);
  EXPECT_EQ(to_timeout(seconds{std::numeric_limits<double>::quiet_NaN()}), 0ns);
  EXPECT_EQ(to_timeout(seconds{1.5}), 1500ms);
  EXPECT_EQ(time_until(deadline_after(start, forever), start + 1h), forever);
  EXPECT_EQ(time_until(deadline_after(start, 1s), start + 2s), 0ns);
}

TEST_F(timing, pauses_double_to_their_limit_with_jitter) {
  backoff pauses;
  clock::duration expected = 2ms;
  for (int step = 0; step < 200; ++step) {
    const auto pause = pauses.next(2ms, 100ms, below(SIZE_MAX));
    ASSERT_LE(pause, expected);
    ASSERT_GE(pause, expected / 2);
    expected = std::min<clock::duration>(2 * expected, 100ms);
  }
  pauses.reset();
  EXPECT_EQ(pauses.next(2ms, 100ms, 0), 2ms);
  EXPECT_NE(jitter(2ms, 1), jitter(2ms, 2));
}

TEST_F(timing, a_plan_waits_while_holding_only_in_the_common_order) {
  lock_order_plan plan;
  plan.blocked_at(2);
  EXPECT_EQ(plan.first(), 2U);
  for (int pass = 0; pass < 100; ++pass) {
    ASSERT_TRUE(plan.secondary_timeout() == 0ns || plan.first() == 0);
    plan.blocked_at(1 + below(3));
  }
  EXPECT_GT(plan.secondary_timeout(), 1min);
}

TEST_F(timing, only_a_thread_that_keeps_bouncing_is_paused) {
  const int a = 0;
  const int b = 0;
  livelock_breaker thread;
  const auto pause_before = [&](const void* lock) {
    return thread.must_pause(lock) ? thread.next_pause(0) : 0ns;
  };
  const auto bounce = [&](const void* first, const void* second) {
    const auto pause = pause_before(first);
    thread.locked();
    thread.try_failed(second);
    thread.unlocked();
    return pause;
  };
  EXPECT_EQ(bounce(&a, &b), 0ns);
  EXPECT_EQ(bounce(&b, &a), 0ns);
  const auto first_pause = bounce(&a, &b);
  EXPECT_GT(first_pause, 0ns);
  EXPECT_GT(pause_before(&b), first_pause);
  thread.locked();
  thread.unlocked();
  for (int round = 0; round < 5; ++round) {
    thread.try_failed(&a);
    EXPECT_EQ(pause_before(&a), 0ns);
    thread.locked();
    thread.unlocked();
  }
}

TEST_F(timing, the_heap_always_gives_the_earliest) {
  hold_heap heap;
  std::multiset<clock::time_point> model;
  std::vector<hold_heap::entry> holds(50);
  for (int step = 0; step < 20'000; ++step) {
    auto& [due, of] = holds[below(holds.size())];
    of = of ? of : std::make_shared<hold>();
    const bool was_active = of->heap_index != hold::not_in_heap;
    if (was_active) {
      model.erase(model.find(due));
    }
    if (was_active && below(3) == 0) {
      heap.remove(*of);
    } else {
      due = *model.insert(start + milliseconds{number(0, 100)});
      heap.set(of, due);
    }
    ASSERT_EQ(heap.empty(), model.empty());
    ASSERT_TRUE(heap.empty() || heap.first().due == *model.begin());
  }
}

}  // namespace
}  // namespace redlatch::detail
