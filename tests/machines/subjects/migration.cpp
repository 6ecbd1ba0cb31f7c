// While a slot migrates, a waiter that cannot go on does not keep the lock from those who can.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct migration : two_clients {
  migration() {
    redis().intercept = [this](const command& words) -> std::optional<reply> {
      if (migrating && words[0].starts_with("EVAL") && words[2] != "1") {
        return detail::testing::error_reply("TRYAGAIN the slot is migrating");
      }
      if (losing && std::ranges::count(words, "3600000") > 0) {
        lost = words;
        return reply{.type = reply_type::unknown};
      }
      return std::nullopt;
    };
  }

  /// Starts a wait of bob whose requests get no answer. The last of them then takes the lock.
  void wait_with_a_lost_request(kind which) {
    losing = true;
    bob.acquire(bob.define("job", {.ttl = 1h}, which));
    run_for(8ms);
    losing = false;
    redis().call({"DEL", "job"});
    redis().call(lost);
    ASSERT_GT(redis().ttl("job"), 59min / 1ms);
  }

  bool migrating = false;
  bool losing = false;
  command lost;
};

TEST_F(migration, the_lost_request_of_a_later_waiter_is_released) {
  take(alice, alices);
  migrating = true;
  const auto& first = bob.acquire(bobs);
  run_for(100ms);
  wait_with_a_lost_request(kind::mutex);
  run_for(1s);
  EXPECT_TRUE(first.value);
}

TEST_F(migration, the_lost_request_of_a_fair_waiter_is_released) {
  // Now the server has the script, and bob waits out its errors.
  take(bob, bob.define("other", {}, kind::fair_mutex));
  wait_with_a_lost_request(kind::fair_mutex);
  migrating = true;
  EXPECT_TRUE(finish(alice.acquire(alices, alice.core.nodes.options.io_timeout + 1s)).value);
}

TEST_F(migration, the_lost_request_is_released_if_the_last_resend_times_out) {
  take(bob, bob.define("other", {}, kind::fair_mutex));
  wait_with_a_lost_request(kind::fair_mutex);
  migrating = true;
  redis().latency = 25ms;
  EXPECT_TRUE(finish(alice.acquire(alices, alice.core.nodes.options.io_timeout + 1s)).value);
}

TEST_F(migration, a_winner_that_gets_no_fence_gives_the_lock_back) {
  take(alice, alices);
  migrating = true;
  const auto& first = bob.acquire(bobs);
  run_for(100ms);
  redis().call({"DEL", "job"});
  const auto& fenced = bob.acquire(bob.define("job", {.fenced = true}));
  run_for(10ms);
  ASSERT_TRUE(redis().has("job"));
  run_for(bob.core.nodes.options.io_timeout + 1s);
  ASSERT_TRUE(first.value);
  migrating = false;
  finish(bob.release(first.value));
  run_for(1s);
  EXPECT_TRUE(fenced.value);
}

// A client with a plain URL puts several names in one request. A proxy in front of a Cluster can
// still pass on the errors of a migration.
struct migration_of_several_names : migration {
  spec_ptr both(std::chrono::milliseconds ttl) {
    return alice.define_all({"{t}a", "{t}b"}, {.ttl = ttl});
  }
  bool any_is_left() { return redis().has("{t}a") || redis().has("{t}b"); }
};

TEST_F(migration_of_several_names, a_release_frees_them_all) {
  const hold_ptr held = take(alice, both(1h));
  migrating = true;
  EXPECT_EQ(finish(alice.release(held)).value, release_result::unconfirmed);
  run_for(100ms);
  EXPECT_FALSE(any_is_left());
}

TEST_F(migration_of_several_names, a_late_acquire_is_released_from_them_all) {
  losing = true;
  ASSERT_FALSE(finish(alice.acquire(both(1h), 0s)).value);
  losing = false;
  redis().call(lost);
  ASSERT_TRUE(redis().has("{t}b"));
  migrating = true;
  run_for(1s);
  EXPECT_FALSE(any_is_left());
}

TEST_F(migration_of_several_names, their_hold_is_renewed) {
  const hold_ptr held = take(alice, both(3s));
  migrating = true;
  run_for(5s);
  EXPECT_TRUE(stands(held));
}

}  // namespace
}  // namespace redlatch::machines
