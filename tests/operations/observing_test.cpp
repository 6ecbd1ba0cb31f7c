// Counters, metrics and events.

#include <future>
#include <latch>

#include "clients.hpp"
#include "support/process.hpp"

namespace redlatch::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class observing : public testing::Test {
 protected:
  server redis;
  event_log log;
  client own = connect(redis.url("io_timeout=1s"), {.on_event = log.listener(), .long_hold = 1h});
};

TEST_F(observing, every_attempt_ends_in_one_counter) {
  mutex lock{own, "a"};
  const lease held = lock.acquire();
  EXPECT_FALSE(lock.try_acquire());
  EXPECT_FALSE(lock.try_acquire_for(700ms));
  std::stop_source stopped;  // NOLINT(misc-const-correctness): libc++ needs it so
  stopped.request_stop();
  EXPECT_FALSE(lock.acquire(stopped.get_token()));
  redis.call({"LPUSH", "list", "x"});
  EXPECT_EQ(code_of([&] { return mutex{own, "list"}.try_lock(); }), errc::wrong_type);

  const statistics stats = own.stats();
  EXPECT_EQ(stats.attempts, 5U);
  for (const auto one : {stats.successes, stats.busy, stats.timeouts, stats.cancelled, stats.errors,
                         stats.current_holds, stats.wait_time.count}) {
    EXPECT_EQ(one, 1U);
  }
  EXPECT_EQ(stats.hold_time.count, 0U);
}

TEST_F(observing, a_hold_is_reported_from_start_to_end) {
  mutex lock{own, "a", {.ttl = 1500ms, .group = "stock"}};
  lease held = lock.acquire();
  ASSERT_TRUE(eventually([&] { return own.stats().renewals > 0; }));
  held.release();

  EXPECT_EQ(log.first(event_type::connected).server, redis.address());
  EXPECT_EQ(log.first(event_type::acquired).name, "a");
  const event released = log.first(event_type::released);
  EXPECT_EQ(released.group, "stock");
  EXPECT_GT(released.elapsed, 100ms);
  const statistics stats = own.stats();
  EXPECT_EQ(stats.current_holds, 0U);
  ASSERT_EQ(stats.groups.size(), 2U);
  EXPECT_EQ(stats.groups[0].successes, 0U);
  EXPECT_EQ(stats.groups[1].group, "stock");
  EXPECT_EQ(stats.groups[1].hold_time.count, 1U);
  EXPECT_NEAR(stats.hold_time.sum / released.elapsed, 1, 1e-6);
}

TEST_F(observing, an_outage_is_reported_once_and_then_as_a_loss) {
  const lease held = mutex{own, "a", {.ttl = 1500ms}}.acquire();
  redis.kill();
  EXPECT_THAT(log.first(event_type::lost).detail, HasSubstr("no renewal"));
  EXPECT_EQ(log.of(event_type::renewal_failed).size(), 1U);
  EXPECT_EQ(log.first(event_type::disconnected).server, redis.address());
  const statistics stats = own.stats();
  EXPECT_GT(stats.renewal_failures, 1U);
  EXPECT_EQ(stats.lost_leases, 1U);
  EXPECT_EQ(stats.current_holds, 0U);
}

TEST_F(observing, an_unlock_with_no_answer_or_no_hold_is_reported) {
  mutex lock{own, "a"};
  lock.lock();
  redis.kill();
  lock.unlock();
  lock.unlock();
  EXPECT_EQ(log.first(event_type::release_unconfirmed).name, "a");
  EXPECT_EQ(log.first(event_type::misuse).name, "a");
  EXPECT_EQ(own.stats().unconfirmed_releases, 1U);
  EXPECT_EQ(own.stats().misuses, 1U);
}

TEST_F(observing, a_long_hold_is_reported_once_while_it_lasts) {
  const client strict = connect(redis.url("long_hold=100ms"), {.on_event = log.listener()});
  const lease held = mutex{strict, "a", {.ttl = 1500ms}}.acquire();
  EXPECT_GE(log.first(event_type::held_too_long).elapsed, 100ms);
  ASSERT_TRUE(eventually([&] { return strict.stats().renewals > 1; }));
  EXPECT_EQ(strict.stats().long_holds, 1U);
  EXPECT_TRUE(held.valid());
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of the std::function

TEST_F(observing, a_listener_that_blocks_or_throws_delays_no_notice) {
  std::latch go_on{1};
  const auto listener = [&](const event& what) {
    go_on.wait();
    log.listener()(what);
    throw std::runtime_error{"from the listener"};
  };
  const client slow = connect(redis.url(), {.on_event = std::ref(listener)});
  const lease held = mutex{slow, "a", {.ttl = 1s}}.acquire();
  const std::stop_token lost = held.stop_token();
  redis.call({"DEL", "a"});
  EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
  go_on.count_down();
  EXPECT_EQ(log.first(event_type::lost).name, "a");
}

TEST_F(observing, promtool_accepts_the_metrics) {
  mutex{own, "secret-name"}.acquire().release();
  const lease held = mutex{own, "b", {.group = "a \"b\"\\\n\xc3\xa9"}}.acquire();
  const std::string text = to_prometheus(own.stats());
  EXPECT_THAT(text, Not(HasSubstr("secret-name")));
  EXPECT_THAT(text, HasSubstr("redlatch_current_holds{group=\"a \\\"b\\\"\\\\\\n\xc3\xa9\"} 1\n"));
  EXPECT_THAT(text, HasSubstr("redlatch_hold_seconds_bucket{group=\"\",le=\"+Inf\"} 1\n"));

  const run_result check = run_program({"promtool", "check", "metrics"}, {.input = text});
  EXPECT_EQ(check.status, 0) << check.errors << text;
  EXPECT_NE(run_program({"promtool", "check", "metrics"}, {.input = text + "{"}).status, 0);
  EXPECT_EQ(code_of([&] { return mutex{own, "c", {.group = "\xff"}}; }), errc::invalid_argument);
}

TEST_F(observing, the_documented_alert_rules_are_valid_and_use_real_metrics) {
  const std::string rules = documented("operations.md", "yaml");
  const temp_dir folder;
  write_file(folder.file("rules.yml"), rules);
  const run_result check = run_program({"promtool", "check", "rules", folder.file("rules.yml")});
  EXPECT_EQ(check.status, 0) << check.errors;
  const std::string metrics = to_prometheus(own.stats());
  int used = 0;
  for (auto at = rules.find("redlatch_"); at != std::string::npos; ++used) {
    const auto end = rules.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at);
    EXPECT_THAT(metrics, HasSubstr('\n' + rules.substr(at, end - at) + '{'));
    at = rules.find("redlatch_", end);
  }
  EXPECT_GE(used, 3);
}

}  // namespace
}  // namespace redlatch::test
