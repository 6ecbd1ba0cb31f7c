// with_lock and leader election.

#include <atomic>

#include "clients.hpp"

namespace redlatch::test {
namespace {

class usage : public testing::Test {
 protected:
  server redis;
  client own = connect(redis.url("owner=first&outage_timeout=100ms"));
};

void until_stopped(const std::stop_token& stop) {
  EXPECT_TRUE(eventually([&] { return stop.stop_requested(); }));
}

TEST_F(usage, with_lock_returns_the_result_and_always_releases) {
  mutex lock{own, "a"};
  int value = 0;
  const int& same = with_lock(lock, 5s, [&]() -> int& { return value; });
  EXPECT_EQ(&same, &value);
  EXPECT_TRUE(
      *with_lock(lock, 5s, [&] { return std::make_unique<bool>(lock.held_by_this_thread()); }));
  EXPECT_GT(with_lock(lock, 5s, [](const scoped_lock& guard) { return guard.fence(); }), 0U);
  EXPECT_THROW(with_lock(lock, 5s, [] { throw std::domain_error{"mine"}; }), std::domain_error);
  EXPECT_EQ(redis.call({"EXISTS", "a"}).integer, 0);
}

TEST_F(usage, with_lock_never_runs_unlocked) {
  mutex lock{own, "a"};
  const lease held = lock.acquire();
  bool ran = false;
  EXPECT_EQ(code_of([&] { with_lock(lock, 500ms, [&] { ran = true; }); }), errc::timed_out);
  EXPECT_FALSE(ran);
}

TEST_F(usage, one_candidate_leads_until_it_stops) {
  election mine{own, "boss"};
  election theirs{connect(redis.url("owner=second")), "boss"};
  EXPECT_EQ(mine.leader(), std::nullopt);
  std::atomic<int> leading = 0;
  const auto lead = [&](const std::stop_token& term, std::uint64_t /*fence*/) {
    EXPECT_EQ(++leading, 1);
    until_stopped(term);
    --leading;
  };
  std::jthread first{[&](const std::stop_token& stop) { mine.run(lead, stop); }};
  ASSERT_TRUE(eventually([&] { return theirs.leader() == "first"; }));
  const std::jthread second{[&](const std::stop_token& stop) { theirs.run(lead, stop); }};
  ASSERT_TRUE(eventually([&] { return own.inspect("boss").waiters == 1; }));
  first.request_stop();
  EXPECT_TRUE(eventually([&] { return mine.leader() == "second"; }));
}

TEST_F(usage, a_leader_campaigns_again_after_a_long_outage_and_resigns_when_done) {
  election office{own, "boss", {.ttl = 1s}};
  std::vector<std::uint64_t> fences;
  std::jthread mender;
  office.run([&](const std::stop_token& term, std::uint64_t fence) {
    fences.push_back(fence);
    if (fences.size() == 1) {
      redis.kill();
      until_stopped(term);
      mender = std::jthread{[this] {
        EXPECT_TRUE(eventually([this] { return own.stats().errors > 1; }));
        redis.restart();
      }};
    }
  });
  ASSERT_EQ(fences.size(), 2U);
  EXPECT_GT(fences[1], fences[0]);
  EXPECT_EQ(office.leader(), std::nullopt);
}

TEST_F(usage, a_campaign_on_a_server_that_was_never_reached_throws) {
  redis.kill();
  const auto lead = [](const std::stop_token&, std::uint64_t) { ADD_FAILURE(); };
  EXPECT_EQ(code_of([&] { election(own, "boss").run(lead); }), errc::unavailable);
}

}  // namespace
}  // namespace redlatch::test
