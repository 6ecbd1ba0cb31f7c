// Connections that break, and requests or replies that never arrive.

#include <csignal>

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

struct broken_link : with_each_kind {
  broken_link() { static_cast<void>(std::signal(SIGPIPE, SIG_DFL)); }

  /// Runs `operation` twice, each time with a way to arm the proxy: once to lose the next request
  /// about the lock, and once to lose its reply. After each, the client must work again.
  void with_cuts(const std::function<void(const std::function<void()>&)>& operation) {
    for (const auto cut : {&proxy::cut_before, &proxy::cut_after}) {
      SCOPED_TRACE(cut == &proxy::cut_before ? "request lost" : "reply lost");
      operation([&] { (wire.*cut)(key); });
      EXPECT_FALSE(wire.armed());
      EXPECT_TRUE(take(*rival).valid());
      EXPECT_EQ(take(*lock).release(), release_result::released);
    }
  }

  proxy wire{redis.port()};
  test_client distant{wire.url("io_timeout=1s")};
  lock_ptr lock = distant.make(GetParam(), "job");
};
REDLATCH_FOR_EACH_KIND(broken_link);

TEST_P(broken_link, a_cut_try_succeeds_or_throws_but_never_says_busy) {
  with_cuts([&](const auto& arm) {
    arm();
    unless_unavailable([&] {
      EXPECT_TRUE(or_empty(lock->try_acquire()).verify());
      return true;
    });
  });
}

TEST_P(broken_link, a_cut_wait_goes_on) {
  ASSERT_TRUE(is_free(*lock));
  with_cuts([&](const auto& arm) {
    lease held = take(*rival);
    arm();
    auto waiter = take_in_background(*lock);
    EXPECT_TRUE(eventually([&] { return !wire.armed(); }));
    EXPECT_TRUE(still_waits(waiter));
    held.release();
    EXPECT_TRUE(waiter.get().valid());
  });
}

TEST_P(broken_link, a_cut_question_about_a_hold_does_not_lose_it) {
  std::vector<std::function<bool(const lease&)>> questions{
      &lease::verify, [](const lease& held) { return held.extend(30s); }};
  if (has_fences(GetParam())) {
    questions.emplace_back([](const lease& held) { return held.fence() > 0; });
  }
  for (const auto& question : questions) {
    with_cuts([&](const auto& arm) {
      lease held = take(*lock);
      arm();
      EXPECT_TRUE(eventually([&] { return unless_unavailable([&] { return question(held); }); }));
      EXPECT_EQ(held.release(), release_result::released);
    });
  }
}

TEST_P(broken_link, a_cut_renewal_is_retried) {
  with_cuts([&](const auto& arm) {
    const lease held = distant.make(GetParam(), "job", {.ttl = 1500ms})->acquire();
    arm();
    EXPECT_TRUE(renews(distant));
    EXPECT_TRUE(held.verify());
  });
}

TEST_P(broken_link, a_cut_release_is_not_taken_for_a_loss) {
  with_cuts([&](const auto& arm) {
    lease held = take(*lock);
    arm();
    EXPECT_NE(held.release(), release_result::lost);
  });
}

TEST_P(broken_link, a_link_that_closed_while_idle_is_replaced) {
  lease held = lock->acquire();
  wire.cut();
  EXPECT_TRUE(held.verify());
  wire.cut();
  EXPECT_EQ(held.release(), release_result::released);
  wire.cut();
  EXPECT_TRUE(is_free(*lock));
}

TEST_P(broken_link, an_acquire_with_no_reply_is_undone_once_the_server_answers) {
  ASSERT_TRUE(is_free(*lock));
  wire.drop_replies();
  auto attempt = in_background([&] { return is_free(*lock); });
  ASSERT_TRUE(eventually([&] { return has_key(key); }));
  wire.black_hole();
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return attempt.get(); }));
  EXPECT_TRUE(has_key(key));
  wire.heal();
  EXPECT_TRUE(eventually([&] { return redis.keys().empty(); }));
}

TEST_P(broken_link, a_wait_whose_reply_is_dropped_gets_the_lock_and_leaves_no_orphan) {
  ASSERT_TRUE(is_free(*lock));
  wire.drop_reply_to(key);
  EXPECT_EQ(take(*lock).release(), release_result::released);
  EXPECT_FALSE(wire.armed());
  EXPECT_TRUE(eventually([&] { return redis.keys().empty(); }));
}

TEST_P(broken_link, a_hold_that_was_handed_over_survives_a_connection_that_goes_silent) {
  const test_client patient{wire.url("io_timeout=3s")};
  const lock_ptr waiting = patient.make(GetParam(), "job");
  lease held = rival->acquire();
  auto waiter = take_in_background(*waiting);
  ASSERT_TRUE(someone_listens());
  ASSERT_TRUE(still_waits(waiter));
  wire.drop_reply_to(key);
  held.release();
  const lease next = waiter.get();
  EXPECT_TRUE(eventually([&] { return !next.valid() || next.remaining() > 10s; }));
  EXPECT_TRUE(next.valid());
}

TEST_P(broken_link, a_release_that_fails_is_retried) {
  lease held = lock->acquire();
  wire.refuse();
  EXPECT_EQ(held.release(), release_result::unconfirmed);
  EXPECT_TRUE(has_key(key));
  wire.heal();
  EXPECT_TRUE(eventually([&] { return redis.keys().empty(); }));
}

TEST_P(broken_link, the_retry_of_a_release_spares_the_next_holder) {
  lease held = lock->acquire();
  wire.drop_reply_to(key);
  auto releasing = in_background([&] { return held.release(); });
  ASSERT_TRUE(loses_key(key));
  wire.black_hole();
  const lease next = take(*rival);
  EXPECT_EQ(releasing.get(), release_result::unconfirmed);

  redis.reset_calls();
  wire.heal();
  EXPECT_TRUE(eventually([&] { return script_calls() > 0; }));
  EXPECT_TRUE(next.verify());
}

}  // namespace
}  // namespace redlatch::test
