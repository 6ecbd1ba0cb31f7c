// A server that is dead, frozen or out of reach for a while.

#include <atomic>
#include <deque>
#include <mutex>

#include <redlatch/scoped_lock.hpp>

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

using dead_server = on_one_server;

TEST_F(dead_server, guards_end_quietly_and_the_failure_is_reported) {
  std::atomic<int> reports = 0;
  const test_client owner{redis.url(), {.on_event = [&](const event& news) {
                            reports += news.type == event_type::release_unconfirmed ? 1 : 0;
                          }}};
  auto first = owner.open<mutex>("a");
  auto second = owner.open<mutex>("b");
  {
    const std::scoped_lock standard{first};
    const scoped_lock own{second};
    const lease held = owner.open<mutex>("c").acquire();
    redis.kill();
  }
  EXPECT_FALSE(first.held_by_this_thread());
  EXPECT_EQ(owner.stats().unconfirmed_releases, 3);
  EXPECT_TRUE(eventually([&] { return reports == 3; }));
}

TEST_F(dead_server, a_frozen_one_lets_no_holder_outlast_its_key) {
  constexpr std::size_t count = 300;
  proxy wire{redis.port()};
  const test_client owner{wire.url()};
  std::vector<lease> held;
  std::vector<clock::time_point> told_at(count);
  std::atomic<std::size_t> told = 0;
  std::deque<std::stop_callback<std::function<void()>>> callbacks;
  for (std::size_t index = 0; index < count; ++index) {
    held.push_back(owner.open<mutex>(std::to_string(index), {.ttl = 4s}).acquire());
    callbacks.emplace_back(held.back().stop_token(), [&, index] {
      told_at[index] = clock::now();
      ++told;
    });
  }
  // The margin is a hundredth of the ttl plus the time on the wire, so a slow wire widens it to
  // what a busy machine needs.
  wire.delay_requests(500ms);
  ASSERT_TRUE(renews(owner, 2 * count));
  wire.black_hole();
  std::vector<clock::time_point> expires;
  for (std::size_t index = 0; index < count; ++index) {
    const auto asked = clock::now();
    expires.push_back(asked + milliseconds{redis.call({"PTTL", std::to_string(index)}).integer});
  }
  redis.freeze();

  ASSERT_TRUE(eventually([&] { return told == count; }));
  EXPECT_TRUE(std::ranges::equal(told_at, expires, std::less{}));
  EXPECT_TRUE(std::ranges::none_of(held, &lease::valid));
  redis.thaw();
  wire.heal();
  EXPECT_TRUE(std::ranges::none_of(held, &lease::verify));
}

TEST_F(dead_server, does_not_delay_the_leases_of_another) {
  server other;
  const lease stuck = test_client{other.url()}.open<mutex>("job", {.ttl = short_ttl}).acquire();
  const lease fine = alice.open<mutex>("job", {.ttl = short_ttl}).acquire();
  other.freeze();
  EXPECT_TRUE(hears_of_loss(stuck));
  EXPECT_TRUE(renews(alice));
  EXPECT_TRUE(fine.verify());
}

/// A hold of each kind, all of which must survive.
struct short_outage : on_one_server {
  short_outage() {
    for (const kind of : every_kind) {
      held.push_back(distant.make(of, name_of(of), {.ttl = 4500ms})->acquire());
    }
  }

  [[nodiscard]] bool renewals_fail() const {
    return eventually([&] { return distant.stats().renewal_failures >= held.size(); });
  }

  [[nodiscard]] bool holds_survive() const {
    return renews(distant, held.size()) && std::ranges::all_of(held, &lease::verify) &&
           distant.stats().lost_leases == 0;
  }

  proxy wire{redis.port()};
  test_client distant{wire.url("io_timeout=750ms")};
  std::vector<lease> held;
};

TEST_F(short_outage, holds_survive_refused_connections) {
  wire.refuse();
  ASSERT_TRUE(renewals_fail());
  wire.heal();
  EXPECT_TRUE(holds_survive());
}

TEST_F(short_outage, holds_survive_a_connection_that_stays_silent) {
  wire.drop_reply_to("EVAL");
  EXPECT_TRUE(eventually([&] { return wire.connections() > 1; }));
  EXPECT_TRUE(holds_survive());
}

TEST_F(short_outage, holds_survive_a_freeze) {
  redis.freeze();
  ASSERT_TRUE(renewals_fail());
  redis.thaw();
  EXPECT_TRUE(holds_survive());
}

TEST_F(short_outage, holds_survive_a_restart_that_keeps_the_data) {
  redis.call({"SAVE"});
  redis.kill();
  ASSERT_TRUE(renewals_fail());
  redis.restart_with_data();
  EXPECT_TRUE(holds_survive());
}

TEST_F(short_outage, holds_survive_a_script_that_keeps_the_server_busy) {
  redis.call({"CONFIG", "SET", "lua-time-limit", "10"});
  auto hog =
      in_background([&] { return redis.connect().call({"EVAL", "while true do end", "0"}); });
  EXPECT_TRUE(renewals_fail());
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return held.front().verify(); }, "BUSY"));
  redis.call({"SCRIPT", "KILL"});
  EXPECT_TRUE(hog.get().is_error());
  EXPECT_TRUE(holds_survive());
}

struct outage : with_each_kind {
  lock_ptr lock = alice.make(GetParam(), "job");
};
REDLATCH_FOR_EACH_KIND(outage);

TEST_P(outage, a_busy_lock_and_a_stopped_server_give_different_results) {
  const lease held = rival->acquire();
  EXPECT_FALSE(is_free(*lock));
  redis.kill();
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return is_free(*lock); }, redis.address()));
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return take(*lock, 100ms); }, key));
}

TEST_P(outage, a_wait_rides_out_a_restart_and_the_holder_learns_of_its_loss) {
  const lease held = rival->acquire();
  auto waiter = take_in_background(*lock);
  ASSERT_TRUE(someone_listens());
  redis.kill();
  EXPECT_TRUE(still_waits(waiter, 600ms));
  redis.restart();
  EXPECT_TRUE(waiter.get().valid());
  EXPECT_TRUE(eventually([&] { return unless_unavailable([&] { return !held.verify(); }); }));
}

}  // namespace
}  // namespace redlatch::test
