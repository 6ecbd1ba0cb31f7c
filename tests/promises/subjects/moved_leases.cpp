// Leases of the reentrant kinds that move to other threads.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct moved_lease : testing::TestWithParam<kind> {
  static void release_on_another_thread(lease held) {
    in_background([&] { return held.release(); }).get();
  }

  server redis;
  event_log events;
  test_client owner{redis.url(), events.options()};
};
INSTANTIATE_TEST_SUITE_P(, moved_lease, testing::Values(kind::recursive, kind::redisson),
                         testing::PrintToStringParamName());

TEST_P(moved_lease, of_a_hold_that_was_entered_again_is_reported) {
  const lock_ptr lock = owner.make(GetParam(), "job");
  lease first = lock->acquire();
  lease second = lock->acquire();
  release_on_another_thread(std::move(first));
  release_on_another_thread(std::move(second));
  ASSERT_GT(owner.stats().misuses, 0);
  EXPECT_EQ(events.first(event_type::misuse).name, "job");
  EXPECT_EQ(redis.keys(), words{});
}

TEST_P(moved_lease, is_reported_however_the_worker_ends_it) {
  const lock_ptr lock = owner.make(GetParam(), "job");
  const std::vector<std::function<void(lease&)>> endings{
      [](lease& held) { held.commit({{"GET", "data"}}); },
      [](lease& held) { held.async_release().get(); }};
  for (const auto& end : endings) {
    const auto before = owner.stats().misuses;
    lease first = lock->acquire();
    const lease second = lock->acquire();
    in_background([&] { end(first); }).get();
    EXPECT_EQ(owner.stats().misuses, before + 1);
  }
}

TEST_P(moved_lease, is_no_misuse_alone_and_neither_is_entering_again_on_one_thread) {
  const lock_ptr lock = owner.make(GetParam(), "job");
  release_on_another_thread(lock->acquire());
  {
    const lease outer = lock->acquire();
    const lease inner = lock->acquire();
  }
  EXPECT_EQ(owner.stats().misuses, 0);
}

TEST_P(moved_lease, excludes_its_own_thread_if_the_lock_is_not_reentrant) {
  const lock_ptr lock = owner.make(GetParam(), "job", {.reentrant = false});
  lease first = lock->acquire();
  ASSERT_FALSE(is_free(*lock));
  auto worker = in_background([&] {
    EXPECT_TRUE(eventually([&] { return owner.stats().attempts == 3; }));
    return first.release();
  });
  EXPECT_TRUE(take(*lock).verify());
  EXPECT_EQ(worker.get(), release_result::released);

  lock->lock();
  EXPECT_TRUE(fails_with(errc::would_deadlock, [&] { lock->lock(); }));
  lock->unlock();
  EXPECT_EQ(owner.stats().misuses, 0);
}

}  // namespace
}  // namespace redlatch::test
