// A replica takes over, under Sentinel or in a Cluster.

#include "locks/deployments/crowd.hpp"
#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

/// An election that is split must be held again, so a failover can take this long.
constexpr auto failover_time = 3 * patience;

struct failover : testing::TestWithParam<setting> {
  /// Stops the replica at a point that the master then moves past.
  void make_replica_lag() {
    replica.freeze();
    master.call({"CLIENT", "KILL", "TYPE", "replica"});
  }

  void promote_lagging_replica() {
    master.kill();
    replica.thaw();
    wait_until(
        "the replica is master", [&] { return nodes.masters_of(name) == std::vector{&replica}; },
        failover_time);
  }

  void wait_for_replication() const {
    master.call({"SET", name + "marker", "1"});
    wait_until("the replica has everything", [&] { return !replica.keys("*marker").empty(); });
  }

  void expect_crowd_carries_on(const std::function<void()>& fail_over) const {
    const client_options patient{
        .outage_timeout = failover_time, .on_event = [](const event& news) {
          EXPECT_NE(news.type, event_type::lost) << news.name << ": " << news.detail;
        }};
    crowd all{test_client{nodes.url(), patient},
              test_client{nodes.url(), patient},
              {.ttl = failover_time}};
    wait_for_replication();
    fail_over();
    for (const crowd::member& each : all.members) {
      EXPECT_TRUE(eventually([&] {
        return unless_unavailable([&] { return each.held.extend(1h); }) &&
               replica.call({"PTTL", each.rival->name()}).integer > ms(failover_time);
      })) << each.of;
    }
    all.expect_holds_stand();
    all.expect_hand_over();
  }

  std::string name = crowd::slot_key;
  deployment nodes{GetParam().servers};
  server& master = nodes.master_of(name);
  server& replica = *nodes.replicas_of(master).at(0);
};
INSTANTIATE_TEST_SUITE_P(, failover,
                         testing::Values(setting{"sentinel", {.shape = topology::sentinel}},
                                         setting{"cluster",
                                                 {.shape = topology::cluster, .replicas = 1}}),
                         testing::PrintToStringParamName());

TEST_P(failover, holds_and_waiters_carry_on_when_it_is_planned) {
  expect_crowd_carries_on([&] { nodes.failover(name); });
}

TEST_P(failover, holds_and_waiters_carry_on_when_the_master_dies) {
  expect_crowd_carries_on([&] {
    master.kill();
    nodes.failover(name);
  });
}

TEST_P(failover, with_min_replicas_a_lagging_replica_makes_no_second_holder) {
  const test_client careful{nodes.url("min_replicas=1&io_timeout=1s")};
  const lease early = take(*careful.make(kind::mutex, name + "early", {.ttl = 1h}));
  make_replica_lag();
  const lock_ptr late = careful.make(kind::mutex, name + "late");
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return is_free(*late); }, "min_replicas"));
  promote_lagging_replica();

  const test_client rival{nodes.url()};
  EXPECT_TRUE(take(*rival.make(kind::mutex, name + "late")).valid());
  EXPECT_FALSE(is_free(*rival.make(kind::mutex, name + "early")));
  EXPECT_TRUE(early.valid());
}

TEST_P(failover, without_min_replicas_the_holder_is_told_at_its_next_renewal) {
  const test_client hasty{nodes.url()};
  auto lock = hasty.open<mutex>(name, {.ttl = failover_time / 2});
  ASSERT_TRUE(is_free(lock));
  wait_for_replication();
  make_replica_lag();
  const lease held = lock.acquire();
  const stopwatch watch;
  promote_lagging_replica();
  const lease second = take(*test_client{nodes.url()}.make(kind::mutex, name));
  const long long renewal = std::max(watch.elapsed_ms(), ms(failover_time / 6));
  EXPECT_TRUE(hears_of_loss(held));
  // A renewal that fell into the outage is retried, at most a second or two later.
  EXPECT_LT(watch.elapsed_ms(), renewal + ms(2s + slack));
  EXPECT_TRUE(second.verify());
}

TEST(sentinel_failover, clients_move_when_it_is_announced_although_the_old_master_takes_writes) {
  deployment nodes{{.shape = topology::sentinel}};
  const server& old_master = nodes.master_of();
  auto lock = test_client{nodes.url()}.open<mutex>("job");
  ASSERT_TRUE(is_free(lock));
  const server& new_master = nodes.failover();

  EXPECT_TRUE(eventually(
      [&] {
        return unless_unavailable([&] {
          const lease held = or_empty(lock.try_acquire());
          return held.valid() && new_master.call({"GET", "job"}).text == held.token();
        });
      },
      slack));
  ASSERT_EQ(old_master.info("role"), "master");
  const long long writes = old_master.calls("set");
  EXPECT_TRUE(is_free(lock));
  EXPECT_EQ(old_master.calls("set"), writes);
}

}  // namespace
}  // namespace redlatch::test
