// What a Redisson client that waits beside a `redisson_mutex` needs to hear.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

/// Waits as Redisson does: it looks again when a message comes, or when the ttl that it saw ends.
class java_waiter {
 public:
  java_waiter(const server& master, const server& listens_on, const std::string& subscribe)
      : master_{master}, messages_{listens_on.connect()} {
    messages_.call({subscribe, "redisson_lock__channel:{job}"});
    EXPECT_FALSE(look());
  }

  bool finds_it_free_within(milliseconds period) {
    return eventually(
        [&] {
          const bool told = messages_.readable() && messages_.receive().texts().back() == "0";
          return (told || clock::now() >= next_look_) && look();
        },
        period);
  }

 private:
  bool look() {
    const long long left = master_.call({"PTTL", "job"}).integer;
    next_look_ = clock::now() + milliseconds{left};
    return left == -2;
  }

  const server& master_;
  admin_connection messages_;
  clock::time_point next_look_;
};

TEST(redisson_on_cluster, a_release_wakes_plain_and_sharded_subscribers) {
  deployment nodes{{.shape = topology::cluster, .failure_timeout = 30s}};
  const server& master = nodes.master_of("job");
  const test_client owner{nodes.url()};
  for (const milliseconds min_hold : {0ms, 500ms}) {
    lease held = owner.open<redisson_mutex>("job", {.min_hold = min_hold}).acquire();
    std::vector<java_waiter> waiters;
    for (const server& node : nodes.servers()) {
      waiters.emplace_back(master, node, "SUBSCRIBE");
    }
    if (is_redis_7(master)) {
      waiters.emplace_back(master, master, "SSUBSCRIBE");
    }
    held.release();
    for (java_waiter& each : waiters) {
      EXPECT_TRUE(each.finds_it_free_within(min_hold + slack)) << min_hold.count();
    }
  }
}

using beside_redisson = on_one_server;

TEST_F(beside_redisson, a_waiter_wakes_when_the_key_goes_after_min_hold) {
  lease held = alice.open<redisson_mutex>("job", {.min_hold = 1s}).acquire();
  java_waiter java{redis, redis, "SUBSCRIBE"};
  held.release();
  EXPECT_TRUE(java.finds_it_free_within(1s + slack));
}

TEST_F(beside_redisson, names_that_share_a_channel_are_independent) {
  const lease held = bob.open<redisson_mutex>("job").acquire();
  const background_wait waiter{alice.make(kind::redisson, "job")};
  ASSERT_TRUE(someone_listens());
  EXPECT_TRUE(take(*alice.make(kind::redisson, "{job}"), slack).valid());

  lease twin = bob.open<redisson_mutex>("{job}").acquire();
  const background_wait twins_waiter{alice.make(kind::redisson, "{job}")};
  EXPECT_FALSE(twins_waiter.ends_within(50ms));
  twin.release();
  EXPECT_TRUE(twins_waiter.ends_within(slack));
  EXPECT_FALSE(waiter.ends_within(0ms));
}

TEST_F(beside_redisson, a_channel_stays_subscribed_while_either_of_its_names_has_a_waiter) {
  const lease held = bob.open<redisson_mutex>("job").acquire();
  const lease twin = bob.open<redisson_mutex>("{job}").acquire();
  const background_wait waiter{alice.make(kind::redisson, "job")};
  ASSERT_TRUE(someone_listens());
  EXPECT_FALSE(
      once_answered([&] { return take(*alice.make(kind::redisson, "{job}"), 50ms).valid(); }));
  EXPECT_TRUE(throughout(1500ms, [&] { return channels() == 1; }));
}

// The manual's table of the habits that do not carry over from Redisson.
using redisson_habit = on_one_server;

TEST_F(redisson_habit, locking_again_after_a_fixed_lease_throws_until_the_unlock) {
  auto lock = alice.open<recursive_mutex>("job", {.ttl = short_ttl, .auto_renew = false});
  lock.lock();
  ASSERT_TRUE(loses_key("job"));
  EXPECT_TRUE(fails_with(errc::lease_lost, [&] { lock.lock(); }));
  lock.unlock();
  EXPECT_TRUE(std::unique_lock(lock, std::try_to_lock).owns_lock());
}

TEST_F(redisson_habit, locking_a_temporary_releases_at_once_but_its_lease_does_not) {
  alice.open<fair_mutex>("job").lock();
  EXPECT_TRUE(loses_key("job"));
  EXPECT_EQ(alice.stats().misuses, 1);
  const lease kept = alice.open<fair_mutex>("job").acquire();
  EXPECT_TRUE(kept.verify());
}

TEST_F(redisson_habit, entering_again_after_a_forced_unlock_succeeds_until_it_is_verified) {
  auto lock = alice.open<redisson_mutex>("job");
  const std::scoped_lock outer{lock};
  redis.call({"DEL", "job"});
  const lease inner = lock.acquire();
  EXPECT_TRUE(inner.valid());
  EXPECT_FALSE(inner.verify());
}

}  // namespace
}  // namespace redlatch::test
