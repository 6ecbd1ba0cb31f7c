// With `scripting = false`: many holds, a full server and a demoted master.

#include "promises/helpers.hpp"
#include "support/net.hpp"

namespace redlatch::test {
namespace {

struct without_scripts : testing::Test {
  void demote() const { redis.call({"REPLICAOF", "127.0.0.1", std::to_string(nobody.number())}); }

  server redis{{.config = {"user default on nopass ~* &* +@all -@scripting"}}};
  reserved_port nobody;
  proxy wire{redis.port()};
  test_client owner{wire.url("scripting=false&io_timeout=1s")};
};

TEST_F(without_scripts, a_thousand_holds_are_renewed_on_a_distant_server) {
  const std::vector<lease> held = hold_numbered_names(owner, 1000, 3s);
  wire.delay_replies(2ms);
  EXPECT_TRUE(throughout(3500ms, [&] { return owner.stats().lost_leases == 0; }));
  EXPECT_EQ(std::ranges::count_if(held, &lease::valid), 1000);
  EXPECT_EQ(redis.keys().size(), 1000);
  wire.heal();
}

TEST_F(without_scripts, polls_need_no_transaction_and_so_hold_up_no_renewal) {
  redis.call({"SET", "job", "someone else"});
  const background_wait waiter{owner.make(kind::mutex, "job")};
  ASSERT_TRUE(eventually([&] { return redis.calls("set") > 5; }));
  EXPECT_EQ(redis.calls("watch"), 1) << "that one looks whether the key is a lock";
  redis.call({"DEL", "job"});
  EXPECT_TRUE(waiter.ends_within(patience));
}

TEST_F(without_scripts, a_waiter_is_told_when_the_key_becomes_other_data) {
  redis.call({"SET", "job", "someone else"});
  auto lock = owner.open<mutex>("job");
  auto waiter = take_in_background(lock);
  ASSERT_TRUE(eventually([&] { return redis.calls("set") > 3; }));
  redis.call({"HSET", "data", "field", "value"});
  redis.call({"RENAME", "data", "job"});
  EXPECT_TRUE(fails_with(errc::wrong_type, [&] { return waiter.get(); }));
}

TEST_F(without_scripts, a_hold_that_was_taken_over_is_lost_alone_and_its_key_is_left_as_it_is) {
  const std::vector<lease> held = hold_numbered_names(owner, 20, 2 * short_ttl);
  redis.call({"SET", "7", "someone else"});
  EXPECT_TRUE(hears_of_loss(held[7]));
  EXPECT_TRUE(renews(owner, 2 * held.size()));
  EXPECT_EQ(std::ranges::count_if(held, &lease::valid), 19);
  EXPECT_EQ(redis.call({"PTTL", "7"}).integer, -1);
}

// The write behind a refused `MULTI` would run even if a rival had taken the key meanwhile.
TEST_F(without_scripts, nothing_is_written_if_transactions_are_denied) {
  lease held = owner.open<mutex>("job").acquire();
  redis.call({"ACL", "SETUSER", "default", "-multi"});
  EXPECT_TRUE(fails_with(errc::permission, [&] { return held.extend(1h); }, "multi"));
  EXPECT_EQ(redis.calls("pexpire"), 0);
  EXPECT_EQ(held.release(), release_result::unconfirmed);
  EXPECT_EQ(redis.keys().size(), 1);
}

TEST_F(without_scripts, a_full_server_renews_and_releases) {
  if (!is_redis_7(redis)) {
    GTEST_SKIP() << "it needs PEXPIRE GT";
  }
  lease held = owner.open<mutex>("job", {.ttl = 2 * short_ttl}).acquire();
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_TRUE(
      fails_with(errc::out_of_memory, [&] { return is_free(*owner.make(kind::mutex, "b")); }));
  EXPECT_TRUE(throughout(2500ms, [&] { return held.valid(); }));
  EXPECT_TRUE(held.verify());
  EXPECT_TRUE(held.extend(3s));
  EXPECT_NE(held.release(), release_result::lost);
}

TEST(without_scripts_over_redlock, each_full_node_renews_whatever_the_others_do) {
  deployment nodes{{.shape = topology::redlock}};
  if (!is_redis_7(nodes.servers().front())) {
    GTEST_SKIP() << "it needs PEXPIRE GT";
  }
  const test_client owner{nodes.url("scripting=false")};
  const std::vector<lease> held = hold_numbered_names(owner, 70, 3 * short_ttl);
  for (const server& node : nodes.servers()) {
    ASSERT_TRUE(eventually([&] { return node.keys().size() == held.size(); }));
    node.call({"CONFIG", "SET", "maxmemory", "1"});
    ASSERT_TRUE(renews(owner, held.size()));
  }
  EXPECT_TRUE(held.front().extend(1min));
  EXPECT_EQ(owner.stats().renewal_failures, 0);
  EXPECT_EQ(std::ranges::count_if(held, &lease::valid), held.size());
}

// Since Redis 7.2, `WAIT` passes at once on a connection that has written nothing. A renewal on a
// new connection must therefore write, although the key has more time than it asks for.
TEST(without_scripts_with_replicas, a_full_server_confirms_no_renewal_that_its_replica_lacks) {
  deployment pair{{.replicas = 1}};
  const server& master = pair.master_of();
  if (!is_redis_7(master)) {
    GTEST_SKIP() << "it needs PEXPIRE GT";
  }
  const test_client owner{pair.url("scripting=false&min_replicas=1&io_timeout=600ms")};
  const lease held = owner.open<mutex>("job", {.ttl = 3 * short_ttl}).acquire();
  master.call({"CONFIG", "SET", "maxmemory", "1"});
  pair.servers().back().freeze();
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return held.extend(1h); }));
  // A renewal can also write by chance, so each one that waits is sent again on a new connection.
  master.call({"CLIENT", "KILL", "TYPE", "normal"});
  EXPECT_TRUE(eventually([&] {
    if (master.info("blocked_clients") != "0") {
      master.call({"CLIENT", "KILL", "TYPE", "normal"});
    }
    return !held.valid();
  }));
  EXPECT_EQ(owner.stats().renewals, 0);
}

// One hold's key has moved, and the other's is still on the source.
struct migration_without_scripts : testing::Test {
  [[nodiscard]] lease start(const char* name) const {
    return owner.open<mutex>(name, {.ttl = 3 * short_ttl}).acquire();
  }

  deployment nodes{{.shape = topology::cluster, .failure_timeout = 60s}};
  test_client owner{nodes.url("scripting=false")};
  lease stays = start("{a}stays");
  lease moves = start("{a}moves");
  server& target = nodes.begin_migration("{a}");
};

TEST_F(migration_without_scripts, a_target_that_is_down_costs_no_hold_on_the_source) {
  nodes.migrate_key("{a}moves", target);
  target.kill();
  EXPECT_TRUE(hears_of_loss(moves));
  EXPECT_TRUE(throughout(short_ttl, [&] { return stays.valid(); }));
}

TEST_F(migration_without_scripts, a_full_target_renews) {
  if (!is_redis_7(target)) {
    GTEST_SKIP() << "it needs PEXPIRE GT";
  }
  nodes.migrate_key("{a}moves", target);
  target.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_TRUE(moves.extend(1min));
}

TEST_F(without_scripts, a_demoted_master_is_not_believed_that_a_hold_is_gone) {
  lease held = owner.open<mutex>("job").acquire();
  redis.call({"DEL", "job"});
  demote();
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return held.verify(); }));
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return held.extend(1min); }));
  EXPECT_TRUE(held.valid());
  EXPECT_EQ(held.release(), release_result::unconfirmed);
}

TEST_F(without_scripts, a_demoted_master_is_not_believed_that_a_lock_is_busy) {
  redis.call({"SET", "job", "someone else", "PX", "60000"});
  auto lock = owner.open<mutex>("job");
  auto waiter = take_in_background(lock, 1500ms);
  ASSERT_TRUE(eventually([&] { return redis.calls("set") > 1; }));
  demote();
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return waiter.get(); }));
}

}  // namespace
}  // namespace redlatch::test
