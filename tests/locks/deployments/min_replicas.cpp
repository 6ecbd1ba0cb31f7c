// What no replica has confirmed does not count.

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

struct stalled_replica : testing::TestWithParam<kind> {
  deployment pair{{.replicas = 1}};
  server& master = pair.servers().front();
  server& replica = pair.servers().back();
  test_client alice{pair.url("min_replicas=1&io_timeout=1s")};
  lock_ptr lock = alice.make(GetParam(), "job");
};
REDLATCH_FOR_EACH_KIND(stalled_replica);

TEST_P(stalled_replica, an_acquire_is_rolled_back_and_reported) {
  lease held = take(*lock);
  EXPECT_EQ(replica.call({"EXISTS", lock->name()}).integer, 1);
  held.release();

  replica.freeze();
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return is_free(*lock); }, "min_replicas"));
  EXPECT_TRUE(eventually([&] { return master.keys().empty(); }));

  auto waiter = take_in_background(*lock);
  EXPECT_TRUE(still_waits(waiter, 700ms));
  replica.thaw();
  held = waiter.get();
  EXPECT_TRUE(held.valid());
  EXPECT_EQ(replica.call({"EXISTS", lock->name()}).integer, 1);
}

TEST_P(stalled_replica, no_renewal_or_fence_counts) {
  const lease lasting = take(*lock);
  const lease brief = take(*alice.make(GetParam(), "brief", {.ttl = 2 * short_ttl}));
  ASSERT_TRUE(brief.valid());
  replica.freeze();
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return lasting.extend(1h); }));
  EXPECT_LE(ms(lasting.remaining()), ms(lock_options{}.ttl));
  if (has_fences(GetParam())) {
    EXPECT_TRUE(fails_with(errc::unavailable, [&] { return lasting.fence(); }));
  }
  EXPECT_TRUE(hears_of_loss(brief));
}

}  // namespace
}  // namespace redlatch::test
