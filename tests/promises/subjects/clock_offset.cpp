// A hold moves to a server whose clock is ahead, and so ends early there.

#include <cstdlib>

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct clock_offset : testing::Test {
  // NOLINTBEGIN(concurrency-mt-unsafe): no client has been made yet
  static void restart_one_second_ahead(server& node, deployment& nodes) {
    const std::string before = environment("LD_PRELOAD");
    ::setenv("LD_PRELOAD", REDLATCH_CLOCK_AHEAD, 1);
    node.restart();
    ::setenv("LD_PRELOAD", before.c_str(), 1);
    nodes.settle();
    const auto ours = ms(std::chrono::system_clock::now().time_since_epoch());
    const auto time = node.call({"TIME"}).texts();
    ASSERT_GE((std::stoll(time.at(0)) * 1000) + (std::stoll(time.at(1)) / 1000) - ours, 1000);
  }
  // NOLINTEND(concurrency-mt-unsafe)

  void hold_every_kind(const test_client& holder, const lock_options& options) {
    for (const kind of : every_kind) {
      held.push_back(take(*holder.make(of, "{slot}" + name_of(of), options)));
      EXPECT_TRUE(held.back().valid()) << of;
    }
  }

  void expect_no_two_valid_holders(const test_client& rival) {
    on_threads(held.size(), [&](std::size_t index) {
      const kind of = every_kind.at(index);
      const lock_ptr lock = rival.make(rival_of(of), "{slot}" + name_of(of));
      lease second;
      EXPECT_TRUE(eventually([&] {
        second = or_empty(lock->try_acquire());
        return second.valid();
      })) << of;
      EXPECT_FALSE(held[index].valid()) << of;
    });
  }

  std::vector<lease> held;
};

TEST_F(clock_offset, keeps_one_holder_through_a_failover) {
  deployment nodes{{.replicas = 1}};
  restart_one_second_ahead(nodes.servers()[1], nodes);
  hold_every_kind(test_client{nodes.url("min_replicas=1"), {.clock_offset = 1s}}, {.ttl = 3s});
  nodes.servers()[0].kill();
  expect_no_two_valid_holders(test_client{nodes.failover().url()});
}

TEST_F(clock_offset, keeps_one_holder_through_a_slot_migration) {
  deployment nodes{{.shape = topology::cluster, .masters = 2, .failure_timeout = 30s}};
  restart_one_second_ahead(
      nodes.servers()[&nodes.master_of("{slot}") == &nodes.servers()[0] ? 1 : 0], nodes);
  hold_every_kind(test_client{nodes.url("clock_offset=1s")}, {.ttl = 3s, .auto_renew = false});
  nodes.finish_migration("{slot}", nodes.begin_migration("{slot}"));
  expect_no_two_valid_holders(test_client{nodes.url()});
}

TEST_F(clock_offset, is_taken_off_renewals_and_extensions_which_still_come_in_time) {
  const server redis;
  const test_client holder{redis.url(), {.clock_offset = 5s}};
  // A renewal at a third of the ttl would come after the lease's end.
  const lease own = holder.open<mutex>("job", {.ttl = 7s}).acquire();
  EXPECT_LE(ms(own.remaining()), 2000);
  EXPECT_TRUE(renews(holder, 2));
  EXPECT_TRUE(own.valid());
  EXPECT_LE(ms(own.remaining()), 2000);
  EXPECT_TRUE(own.extend(1min));
  EXPECT_LE(ms(own.remaining()), 55'000);
}

TEST_F(clock_offset, that_is_longer_than_a_grant_still_lets_a_lock_be_handed_over) {
  const server redis;
  const test_client holder{redis.url()};
  lease first = holder.open<mutex>("job").acquire();
  background_wait waiter{test_client{redis.url(), {.clock_offset = 5s}}.make(kind::mutex, "job")};
  ASSERT_TRUE(queue_reaches(1, holder, "job"));
  ASSERT_FALSE(waiter.ends_within(50ms));
  first.release();
  ASSERT_TRUE(waiter.ends_within(slack));
  const lease second = waiter.finish();
  const long long believed = ms(second.remaining());
  EXPECT_GT(believed, 0);
  EXPECT_LE(believed, 25'000);
  EXPECT_GT(redis.call({"PTTL", "job"}).integer, 5000);
}

TEST_F(clock_offset, that_is_negative_or_leaves_nothing_of_the_ttl_is_refused) {
  const server redis;
  for (const milliseconds offset : {-1ms, 30'000ms}) {
    EXPECT_TRUE(fails_with(
        errc::invalid_argument,
        [&] {
          return is_free(
              *test_client{redis.url(), {.clock_offset = offset}}.make(kind::mutex, "a"));
        },
        "clock_offset"));
  }
}

}  // namespace
}  // namespace redlatch::test
