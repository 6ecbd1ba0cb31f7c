#include <atomic>
#include <stdexcept>

#include "jobs/fixture.hpp"

namespace redlatch::test {
namespace {

/// The ticks that have been started, from any thread.
class tick_log {
 public:
  std::size_t add(const tick& started_tick) {
    const std::scoped_lock guard{mutex_};
    ticks_.push_back(started_tick);
    return ticks_.size();
  }

  [[nodiscard]] std::vector<tick> all() const {
    const std::scoped_lock guard{mutex_};
    return ticks_;
  }

  [[nodiscard]] std::vector<int> attempts() const {
    std::vector<int> each;
    std::ranges::transform(all(), std::back_inserter(each), &tick::attempt);
    return each;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<tick> ticks_;
};

/// `async_run`, until this goes.
class runner {
 public:
  template <class Work>
  runner(const periodic& job, Work work) : ended{started(job.async_run(work), &handle_)} {}
  runner(const runner&) = delete;
  runner& operator=(const runner&) = delete;
  ~runner() {
    handle_.cancel();
    if (ended.valid()) {
      ended.wait();
    }
  }

 private:
  operation_handle handle_;

 public:
  pending<void> ended;
};

using ticks = in_each_deployment;
INSTANTIATE_TEST_SUITE_P(everywhere, ticks, every_deployment(), own_name);

TEST_P(ticks, each_runs_once_and_never_beside_another) {
  constexpr auto period = 40ms;
  tick_log log;
  std::atomic<int> inside = 0;
  std::stop_source stop;
  on_threads(3, [&](std::size_t index) {
    const periodic job{index == 0 ? alice : bob, key("report"), period, {.offset = -7ms}};
    const auto work = [&](const tick& now) {
      EXPECT_EQ(++inside, 1);
      EXPECT_LE(now.due, std::chrono::system_clock::now() + 5ms);
      now.lease->execute({{"INCR", key("runs")}});
      const std::size_t count = log.add(now);
      std::this_thread::sleep_for(count == 2 ? 3 * period : 0ms);
      if (count == 6) {
        stop.request_stop();
        EXPECT_TRUE(now.stop_token.stop_requested());
      }
      --inside;
    };
    job.run(work, stop.get_token());
  });
  // The last commit may hand the lock to a stopped runner whose release is still under way. The
  // limit is below the length of that grant, so the key cannot have expired.
  EXPECT_TRUE(eventually([&] { return call({"EXISTS", key("report")}) == "0"; }, slack));
  EXPECT_EQ(call({"GET", key("runs")}), "6");
  const std::vector<tick> all = log.all();
  ASSERT_EQ(all.size(), 6U);
  EXPECT_GE(all[2].missed, 2);
  for (std::size_t at = 1; at < all.size(); ++at) {
    EXPECT_EQ(ms(all[at].due.time_since_epoch() % period), 33);
    EXPECT_EQ(ms(all[at].due - all[at - 1].due), ms((all[at].missed + 1) * period));
    EXPECT_GT(all[at].fence, all[at - 1].fence);
    EXPECT_EQ(all[at].attempt, 1);
  }
}

/// An hourly job, in the first minute of its period.
struct hourly {
  explicit hourly(const client& owner, int attempts = 3)
      : job{owner, "report", 1h, {.offset = offset(), .attempts = attempts}} {}

  static milliseconds offset() {
    static const milliseconds first{ms(std::chrono::system_clock::now().time_since_epoch() - 1s)};
    return first;
  }

  periodic job;
};

/// Work whose first tick lasts until `end_first`. It blocks no thread, because the in-memory server
/// stops waiting for a callback that blocks, and time would then run ahead of the runner.
class slow_first_tick {
 public:
  auto work() {
    return [this](const tick& now) { return perform(now); };
  }
  void end_first() { elsewhere_.lose("gate"); }

  tick_log log;

 private:
  operation<void> perform(const tick& now) {
    if (log.add(now) == 1) {
      const lease passed = co_await gate_.async_acquire();
    } else {
      co_await now.lease->async_verify();
    }
  }

  redlatch::testing::server elsewhere_;
  mutex gate_{elsewhere_.client(), "gate"};
  lease closed_ = gate_.acquire();
};

TEST_F(in_the_kit, a_tick_that_throws_is_tried_as_often_as_allowed_and_reported) {
  std::atomic<int> reports = 0;
  const client watched = redis.client({.on_event = [&](const event& each) {
    reports += each.type == event_type::error && each.detail.ends_with("threw: no disk") ? 1 : 0;
  }});
  tick_log log;
  const runner one{hourly{watched}.job, [&](const tick& now) {
                     if (log.add(now) <= 4) {
                       throw std::runtime_error{"no disk"};
                     }
                   }};
  redis.advance(30min);
  EXPECT_THAT(log.attempts(), ElementsAre(1, 2, 3));
  redis.advance(1h);
  ASSERT_THAT(log.attempts(), ElementsAre(1, 2, 3, 1, 2));
  EXPECT_EQ(log.all().front().missed, 0);
  EXPECT_EQ(log.all().back().missed, 1);
  EXPECT_EQ(reports, 4);
}

TEST_F(in_the_kit, a_tick_whose_hold_is_lost_runs_again_unless_at_most_once_is_asked_for) {
  for (const int attempts : {3, 1}) {
    slow_first_tick job;
    {
      const runner one{hourly{alice, attempts}.job, job.work()};
      const runner two{hourly{bob, attempts}.job, job.work()};
      redis.advance(1s);
      EXPECT_TRUE(redis.lose("report"));
      EXPECT_TRUE(job.log.all().at(0).stop_token.stop_requested());
      job.end_first();
      redis.advance(10min);
    }
    EXPECT_EQ(job.log.attempts(), attempts == 1 ? std::vector{1} : (std::vector{1, 2}));
    redis.advance(1h);
  }
}

TEST_F(in_the_kit, work_that_ends_in_an_outage_is_recorded_afterwards_and_not_repeated) {
  slow_first_tick job;
  const tick_log& log = job.log;
  const runner one{hourly{alice}.job, job.work()};
  redis.advance(1s);
  redis.set_down(true);
  job.end_first();
  redis.advance(2min);
  redis.set_down(false);
  redis.advance(2min);
  EXPECT_THAT(log.attempts(), ElementsAre(1));
  redis.advance(1h);
  ASSERT_THAT(log.attempts(), ElementsAre(1, 1));
  EXPECT_EQ(log.all().back().missed, 0);
}

TEST_F(in_the_kit, a_late_starter_skips_a_finished_tick_and_counts_those_that_nobody_ran) {
  tick_log log;
  const auto work = [&](const tick& now) -> operation<void> {
    const bool stands = co_await now.lease->async_verify();
    EXPECT_TRUE(stands);
    log.add(now);
  };
  for (const auto pause : {20min, 300min, 0min}) {
    {
      const runner one{hourly{alice}.job, work};
      redis.advance(1s);
    }
    redis.advance(pause);
  }
  ASSERT_THAT(log.attempts(), ElementsAre(1, 1));
  EXPECT_EQ(log.all().back().missed, 4);
  runner last{hourly{bob}.job, work};
  redis.advance(1s);
  bob.close(0s);
  EXPECT_TRUE(fails_with(errc::closed, [&] { last.ended.get(); }));
}

TEST(tick_schedule, runs_no_older_tick_when_the_clock_steps_back) {
  constexpr detail::tick_schedule every_second{.period = 1000, .offset = 0, .attempts = 3};
  constexpr detail::tick_record failed{
      .due = 9000, .attempt = 1, .fence = 9'900'000, .finished = 5000};
  EXPECT_EQ(every_second.next_attempt(failed, 8'500'000).attempt, 0);
  EXPECT_EQ(every_second.next_attempt(failed, 9'100'000).attempt, 2);
  EXPECT_EQ(every_second.next_attempt(failed, 9'100'000).fence, 9'900'001);
}

TEST_F(in_the_kit, work_may_return_an_operation_with_a_value) {
  std::stop_source stop;
  hourly{alice}.job.run(
      [&](const tick& now) {
        stop.request_stop();
        return now.lease->async_execute({{"INCR", "runs"}});
      },
      stop.get_token());
  EXPECT_EQ(redis.call({"GET", "runs"}).text, "1");
  const lease counter = mutex{alice, "counter"}.acquire();
  election{alice, "leader"}.run([&](const std::stop_token&, std::uint64_t) {
    return counter.async_execute({{"INCR", "runs"}});
  });
  EXPECT_EQ(redis.call({"GET", "runs"}).text, "2");
}

}  // namespace
}  // namespace redlatch::test
