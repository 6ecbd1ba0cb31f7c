// The fences of the exclusive kinds.

#include "locks/contract/contract.hpp"

namespace redlatch::test {
namespace {

struct fences : contract {};
REDLATCH_FOR_EACH_PAIRING(fences, has_fences);

TEST_P(fences, rise_from_hold_to_hold_and_stay_put_within_one) {
  const lock_ptr eager = lock_with({.fenced = true});
  std::uint64_t last = 0;
  for (any_lock* each : {lock.get(), rival.get(), eager.get(), rival.get(), eager.get()}) {
    const lease held = take(*each);
    const std::uint64_t fence = held.fence();
    EXPECT_GT(fence, last);
    EXPECT_TRUE(held.extend(30s));
    EXPECT_EQ(held.fence(), fence);
    last = fence;
  }
}

TEST_P(fences, rise_through_a_hand_over) {
  lease held = rival->acquire();
  const lock_ptr eager = lock_with({.fenced = true});
  auto waiter = take_in_background(*eager);
  EXPECT_TRUE(still_waits(waiter));
  const std::uint64_t earlier = held.fence();
  held.release();
  EXPECT_GT(waiter.get().fence(), earlier);
}

TEST_P(fences, rise_when_the_servers_have_lost_their_data) {
  const std::uint64_t earlier = lock->acquire().fence();
  place.delete_all_keys();
  EXPECT_GT(rival->acquire().fence(), earlier);
}

TEST_P(fences, are_refused_to_a_hold_that_went_before_it_had_one) {
  const lease held = lock->acquire();
  delete_keys();
  EXPECT_TRUE(fails_with(errc::lease_lost, [&] { return held.fence(); }));
  EXPECT_FALSE(held.valid());
}

TEST_P(fences, stay_with_a_lost_hold_and_below_its_successor) {
  const lease held = take(*lock_with({.fenced = true}));
  delete_keys();
  const lease next = take(*rival);
  EXPECT_FALSE(held.verify());
  EXPECT_LT(held.fence(), next.fence());
}

}  // namespace
}  // namespace redlatch::test
