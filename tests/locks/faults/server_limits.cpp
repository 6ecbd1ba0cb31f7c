// A server that forgets its scripts, is full, or lets the user do little.

#include "locks/harness/fixtures.hpp"
#include "support/net.hpp"

namespace redlatch::test {
namespace {

struct limited_server : with_each_kind {};
REDLATCH_FOR_EACH_KIND(limited_server);

TEST_P(limited_server, flushed_scripts_are_sent_again) {
  const lock_ptr lock = alice.make(GetParam(), "job", {.ttl = short_ttl});
  // In the second round the client believes that the server has every script.
  for (int round = 0; round < 2; ++round) {
    redis.call({"SCRIPT", "FLUSH"});
    lease held = or_empty(lock->try_acquire());
    redis.call({"SCRIPT", "FLUSH"});
    EXPECT_TRUE(renews(alice));
    EXPECT_TRUE(!has_fences(GetParam()) || held.fence() > 0);
    redis.call({"SCRIPT", "FLUSH"});
    EXPECT_EQ(held.release(), release_result::released);
    EXPECT_FALSE(has_key(key));
  }
}

TEST_P(limited_server, a_full_one_refuses_new_holds_but_renews_and_releases) {
  lease held = alice.make(GetParam(), "job", {.ttl = short_ttl})->acquire();
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  const lock_ptr other = alice.make(GetParam(), "another job");
  EXPECT_TRUE(fails_with(errc::out_of_memory, [&] { return is_free(*other); }, "maxmemory"));
  EXPECT_TRUE(fails_with(errc::out_of_memory, [&] { return take(*other); }));

  EXPECT_TRUE(renews(alice));
  EXPECT_TRUE(held.extend(1min));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_EQ(redis.keys(), words{});
}

TEST_P(limited_server, a_full_one_releases_a_lock_that_has_a_waiter) {
  lease held = alice.make(GetParam(), "job")->acquire();
  auto waiter = take_in_background(*rival);
  ASSERT_TRUE(someone_listens());
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_EQ(held.release(), release_result::released);
  // The waiter gets the lock, unless one of its own requests is refused first.
  try {
    EXPECT_TRUE(waiter.get().verify());
  } catch (const error& thrown) {
    EXPECT_EQ(thrown.code(), errc::out_of_memory);
  }
  EXPECT_TRUE(loses_key(key));
}

// The holder takes an error to mean that its hold is as it was.
TEST_P(limited_server, a_renewal_that_is_refused_part_of_the_way_frees_nothing) {
  const lease held = alice.make(GetParam(), "job")->acquire();
  for (const std::string name : {"zadd", "zrem", "pexpire", "pexpireat"}) {
    redis.call({"ACL", "SETUSER", "default", "-" + name});
    try {
      EXPECT_TRUE(held.extend(1min)) << name;
    } catch (const error& thrown) {
      EXPECT_EQ(thrown.code(), errc::permission) << name;
    }
    redis.call({"ACL", "SETUSER", "default", "+" + name});
    ASSERT_TRUE(held.verify()) << name;
  }
}

TEST_P(limited_server, a_user_with_one_prefix_and_no_channels_waits_by_polling) {
  redis.call({"ACL", "SETUSER", "app", "on", ">secret", "~app:*", "resetchannels", "+@all"});
  const std::string url = "redis://app:secret@" + redis.address();
  const test_client holder{url, {.key_prefix = "app:"}};
  const test_client other{url, {.key_prefix = "app:"}};
  lease held = holder.make(GetParam(), "job", {.ttl = short_ttl})->acquire();
  const lock_ptr lock = other.make(rival_of(GetParam()), "job");
  auto waiter = take_in_background(*lock);

  EXPECT_TRUE(renews(holder));
  EXPECT_TRUE(!has_fences(GetParam()) || held.fence() > 0);
  EXPECT_TRUE(still_waits(waiter));
  EXPECT_EQ(channels(), 0);
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_FALSE(still_waits(waiter, slack));
  EXPECT_EQ(waiter.get().release(), release_result::released);

  const lock_ptr outside = test_client{url}.make(GetParam(), "job");
  EXPECT_TRUE(fails_with(errc::permission, [&] { return take(*outside); }));
}

TEST_P(limited_server, a_holder_with_no_channels_still_hands_over_to_a_listener) {
  redis.call({"ACL", "SETUSER", "app", "on", ">secret", "~*", "resetchannels", "+@all"});
  const test_client holder{"redis://app:secret@" + redis.address()};
  lease held = holder.make(GetParam(), "job")->acquire();
  auto waiter = take_in_background(*rival);
  ASSERT_TRUE(someone_listens());
  EXPECT_TRUE(still_waits(waiter));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_TRUE(waiter.get().verify());
}

using refusing_server = on_one_server;

TEST_F(refusing_server, a_full_one_downgrades) {
  auto lock = alice.open<shared_mutex>("job");
  lease writing = lock.acquire();
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_TRUE(lock.downgrade(std::move(writing)).verify());
}

TEST_F(refusing_server, a_demoted_one_is_not_believed_that_several_names_are_busy) {
  auto both = alice.open_multi({"a", "b"});
  const lease held = bob.open<mutex>("b").acquire();
  EXPECT_FALSE(is_free(both));
  const reserved_port nobody;
  redis.call({"REPLICAOF", "127.0.0.1", std::to_string(nobody.number())});
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return is_free(both); }));
}

}  // namespace
}  // namespace redlatch::test
