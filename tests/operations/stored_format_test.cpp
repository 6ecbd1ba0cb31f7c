// Format version 1, spelled out. Old and new processes must agree on all of it, so a change that
// fails one of these needs a migration.

#include <future>

#include "clients.hpp"

namespace redlatch::test {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::MatchesRegex;

constexpr const char* queue = "app:job#redlatch:queue:003156";
constexpr const char* waiters = "app:job#redlatch:waiters:241170";
constexpr const char* counter = "app:job#redlatch:fence:002356";

class stored_format : public testing::Test {
 protected:
  [[nodiscard]] long long server_ms() const {
    return std::stoll(redis.call({"TIME"}).elements.at(0).text) * 1000;
  }

  [[nodiscard]] words members() const {
    return redis.call({"ZRANGE", "app:job", "0", "-1", "WITHSCORES"}).texts();
  }

  server redis;
  client own = connect(redis.url(), {.key_prefix = "app:", .owner = "me"});
};

TEST_F(stored_format, of_a_mutex_its_fence_and_its_waiter) {
  mutex lock{own, "job"};
  const lease held = lock.acquire();
  EXPECT_THAT(held.token(), MatchesRegex("[-0-9a-f]{36}@me"));
  EXPECT_EQ(redis.call({"GET", "app:job"}).text, held.token());
  const std::string fence = std::to_string(held.fence());
  EXPECT_EQ(redis.call({"GET", counter}).text, fence + ' ' + held.token());

  const std::jthread waiter{[&](const std::stop_token& stop) { EXPECT_FALSE(lock.acquire(stop)); }};
  words record;
  ASSERT_TRUE(eventually([&] {
    record = redis.call({"HGETALL", waiters}).texts();
    return record.size() == 2 && record[1].find("PUBLISH") != std::string::npos;
  }));
  EXPECT_THAT(record[1],
              MatchesRegex("[0-9]{13} [0-9]+ PUBLISH app:job#redlatch:" + record[0] + ":[0-7]{6}"));
  EXPECT_THAT(redis.call({"ZRANGE", queue, "0", "-1"}).texts(),
              ElementsAre(MatchesRegex("mutex 2000 " + record[0] + " [-0-9a-f]{36}@me")));
  EXPECT_THAT(redis.keys(), ElementsAre("app:job", counter, queue, waiters));
  for (const std::string& key : redis.keys()) {
    EXPECT_GT(redis.call({"PTTL", key}).integer, 0) << key;
  }
}

TEST_F(stored_format, of_lease_sets) {
  shared_mutex shared{own, "job"};
  lease held = shared.acquire();
  EXPECT_THAT(members(), ElementsAre("redlatch:write", "-inf", held.token(), _));
  held = shared.downgrade(std::move(held));
  ASSERT_THAT(members(), ElementsAre("redlatch:read", "-inf", held.token(), _));
  EXPECT_NEAR(std::stod(members().back()), static_cast<double>(server_ms() + 30'000), 20'000);
  held.release();
  held = semaphore{own, "job", 3}.acquire();
  EXPECT_THAT(members(), ElementsAre("redlatch:permits:3", "-inf", held.token(), _));
}

TEST_F(stored_format, of_a_seat_over_redlock) {
  const server second;
  const client pair = connect("redis+redlock://" + redis.address() + ',' + second.address());
  const lease held = semaphore{pair, "app:job", 1}.acquire();
  EXPECT_THAT(members(),
              ElementsAre("redlatch:permits:1", "-inf", '#' + held.token(), "-1", held.token(), _));
}

TEST_F(stored_format, a_waiter_of_another_release_is_served) {
  admin_connection old_process = redis.connect();
  old_process.call({"SUBSCRIBE", "app:its channel"});
  lease held = mutex{own, "job"}.acquire();
  redis.call({"ZADD", queue, "5", "mutex 60000 old its token"});
  redis.call({"HSET", waiters, "old",
              std::to_string(server_ms() + 60'000) + " 42 PUBLISH app:its channel"});
  held.release();
  EXPECT_EQ(redis.call({"GET", "app:job"}).text, "its token");
  EXPECT_THAT(old_process.receive().texts(), ElementsAre("message", _, "42 its token"));
}

TEST_F(stored_format, a_stored_fence_ahead_of_the_clock_is_passed) {
  redis.call({"SET", counter, "4000000000000000 old token"});
  EXPECT_EQ((mutex{own, "job"}.acquire().fence()), 4'000'000'000'000'001U);
  EXPECT_EQ((mutex{own, "job", {.fenced = true}}.acquire().fence()), 4'000'000'000'000'002U);
}

}  // namespace
}  // namespace redlatch::test
