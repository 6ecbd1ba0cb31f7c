// A child that inherits a client and its holds.

#include <iostream>

#include "locks/harness/fixtures.hpp"
#include "locks/processes/worker.hpp"

namespace redlatch::test {
namespace {

/// Runs `body` in a forked child, whose failed expectations become its status.
process in_child(const std::function<void()>& body) {
  return process::fork([&] {
    body();
    return testing::Test::HasFailure() ? 1 : 0;
  });
}

using forked_child = on_one_server;

TEST_F(forked_child, cannot_use_or_end_the_parents_holds) {
  auto owner = std::make_unique<test_client>(redis.url());
  lock_ptr lock = owner->make(kind::mutex, "locked");
  lock->lock();
  lease held = owner->open<mutex>("leased").acquire();

  process child = in_child([&] {
    EXPECT_FALSE(held.valid());
    EXPECT_TRUE(held.stop_token().stop_requested());
    EXPECT_FALSE(lock->held_by_this_thread());
    EXPECT_TRUE(fails_with(errc::forked, [&] { return held.extend(1h); }));
    EXPECT_TRUE(fails_with(errc::forked, [&] { return lock->try_lock(); }, "make a new one"));
    EXPECT_TRUE(fails_with(errc::forked, [&] { return owner->open<mutex>("new"); }));
    lock->unlock();
    EXPECT_EQ(held.release(), release_result::lost);
    lock.reset();
    owner.reset();
  });
  EXPECT_EQ(child.wait_for(patience), 0) << child.output() << child.errors();
  EXPECT_EQ(redis.keys(), (words{"leased", "locked"}));
  EXPECT_EQ(held.release(), release_result::released);
  lock->unlock();
  EXPECT_EQ(redis.keys(), words{});
}

TEST_F(forked_child, leaves_the_holds_standing_when_it_exits_normally) {
  process parent = start_worker({.part = role::fork, .url = redis.url()});
  EXPECT_EQ(parent.wait_for(patience), 0) << parent.errors();
  EXPECT_EQ(parent.output(), "held\n");
  EXPECT_EQ(redis.keys(), words{});
}

TEST_F(forked_child, does_not_cancel_the_parents_wait_with_its_copy_of_a_stop_source) {
  const test_client owner{redis.url()};
  auto lock = owner.open<mutex>("a");
  lease held = lock.acquire();
  std::stop_source shutdown;
  auto wait = in_background([&] { return lock.acquire(shutdown.get_token()); });
  ASSERT_TRUE(eventually([&] { return !redis.keys("*:queue*").empty(); }));

  process child = in_child([&] { shutdown.request_stop(); });
  EXPECT_EQ(child.wait_for(patience), 0) << child.output() << child.errors();
  EXPECT_TRUE(held.verify()) << "this follows on the same socket whatever the child has sent";
  EXPECT_FALSE(redis.keys("*:queue*").empty());
  held.release();
  EXPECT_TRUE(wait.get());
}

TEST_F(forked_child, makes_its_own_client_with_tokens_of_its_own) {
  if (sanitized) {
    GTEST_SKIP() << "a sanitizer's runtime cannot start threads after a fork among threads";
  }
  const lease held = alice.open<mutex>("job").acquire();
  const auto next_uuid = [](const test_client& owner) {
    return owner.open<mutex>("next").acquire().token().substr(0, 36);
  };
  std::vector<std::string> uuids;
  for (int round = 0; round < 2; ++round) {
    process child = in_child([&] {
      const test_client own{redis.url()};
      EXPECT_FALSE(is_free(*own.make(kind::mutex, "job")));
      std::cout << next_uuid(own);
    });
    ASSERT_EQ(child.wait_for(patience), 0) << child.output() << child.errors();
    uuids.push_back(child.output());
  }
  EXPECT_NE(uuids[0], uuids[1]);
  EXPECT_EQ(std::ranges::count(uuids, next_uuid(alice)), 0);
  EXPECT_TRUE(held.verify());
}

}  // namespace
}  // namespace redlatch::test
