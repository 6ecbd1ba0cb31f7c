// What `on_event` gives to trace a lock.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct tracing : testing::Test {
  using wall_clock = std::chrono::system_clock;

  /// The first event of a type, which must carry a time within the test.
  event reported(event_type type) {
    event news = events.first(type);
    EXPECT_GE(news.time, started) << to_string(type);
    EXPECT_LE(news.time, wall_clock::now()) << to_string(type);
    return news;
  }

  void expect_hold(event_type type, const std::string& token, std::uint64_t fence) {
    const event news = reported(type);
    EXPECT_EQ(news.token, token) << to_string(type);
    EXPECT_EQ(news.fence, fence) << to_string(type);
  }

  wall_clock::time_point started = wall_clock::now();
  server redis;
  event_log events;
  test_client owner{redis.url(), events.options()};
};

TEST_F(tracing, a_hold_has_its_token_and_fence_from_start_to_end) {
  lease held = owner.open<mutex>("job", {.fenced = true}).acquire();
  const std::string token = held.token();
  const std::uint64_t fence = held.fence();
  held.release();
  expect_hold(event_type::acquired, token, fence);
  expect_hold(event_type::released, token, fence);
  EXPECT_EQ(reported(event_type::connected).server, redis.address());
}

TEST_F(tracing, a_lost_hold_has_the_fence_that_it_was_given_later) {
  const lease held = owner.open<shared_mutex>("job").acquire();
  const std::uint64_t fence = held.fence();
  redis.call({"DEL", "job"});
  EXPECT_FALSE(held.verify());
  expect_hold(event_type::acquired, held.token(), 0);
  expect_hold(event_type::lost, held.token(), fence);
}

TEST_F(tracing, a_failed_renewal_and_an_unconfirmed_release_have_the_token) {
  lease held = owner.open<mutex>("job", {.ttl = 3s}).acquire();
  const std::string token = held.token();
  redis.kill();
  expect_hold(event_type::renewal_failed, token, 0);
  held.release();
  expect_hold(event_type::release_unconfirmed, token, 0);
}

TEST_F(tracing, a_wait_that_times_out_is_reported_with_its_length) {
  const lease held = test_client{redis.url()}.open<mutex>("job").acquire();
  auto lock = owner.open<mutex>("job", {.group = "jobs"});
  EXPECT_FALSE(once_answered([&] { return lock.try_acquire_for(300ms); }));
  const event news = reported(event_type::timed_out);
  EXPECT_EQ(news.name, "job");
  EXPECT_EQ(news.group, "jobs");
  EXPECT_GE(ms(news.elapsed), 299);
}

TEST_F(tracing, an_acquire_that_fails_is_reported_with_its_cause) {
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_TRUE(
      fails_with(errc::out_of_memory, [&] { return is_free(*owner.make(kind::fair, "a")); }));
  const event news = reported(event_type::error);
  EXPECT_EQ(news.name, "a");
  EXPECT_NE(news.detail.find("maxmemory"), std::string::npos) << news.detail;
}

}  // namespace
}  // namespace redlatch::test
