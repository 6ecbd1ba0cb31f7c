// A Cluster slot that moves while its locks are in use.

#include <atomic>

#include "locks/deployments/crowd.hpp"
#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

struct moving_slot : testing::Test {
  std::string slot = crowd::slot_key;
  deployment nodes{{.shape = topology::cluster, .failure_timeout = 30s}};
  test_client alice{nodes.url("io_timeout=10s")};
  test_client bob{nodes.url("io_timeout=10s")};
};

TEST_F(moving_slot, holds_and_waiters_carry_on_through_each_step) {
  crowd all{alice, bob, {.ttl = 2 * short_ttl}};
  const auto expect_renewals = [&](const char* step) {
    SCOPED_TRACE(step);
    EXPECT_TRUE(renews(alice, all.members.size()));
    all.expect_holds_stand();
  };
  const server& target = nodes.begin_migration(slot);
  expect_renewals("nothing moved");
  for (std::size_t index = 0; index < all.members.size(); index += 2) {
    nodes.migrate_key(all.members[index].rival->name(), target);
  }
  expect_renewals("half of the locks moved, without their queues");
  nodes.migrate_slot_keys(slot, target);
  expect_renewals("all keys moved");
  nodes.finish_migration(slot, target);
  expect_renewals("the slot moved");
  all.expect_hand_over();
}

TEST_F(moving_slot, locks_are_taken_waited_for_and_released_while_it_is_half_migrated) {
  const server& target = nodes.begin_migration(slot);
  for (const kind of : every_kind) {
    if (of == kind::fair) {
      continue;
    }
    SCOPED_TRACE(of);
    const lock_ptr lock = alice.make(of, slot + name_of(of));
    const lock_ptr rival = bob.make(rival_of(of), slot + name_of(of));
    lease held = or_empty(lock->try_acquire());
    EXPECT_TRUE(held.extend(1min));
    EXPECT_FALSE(is_free(*rival));
    auto waiter = take_in_background(*rival);
    EXPECT_TRUE(still_waits(waiter));
    EXPECT_EQ(held.release(), release_result::released);
    EXPECT_EQ(waiter.get().release(), release_result::released);
  }
  nodes.finish_migration(slot, target);
  EXPECT_TRUE(eventually([&] { return nodes.keys().empty(); }));
}

TEST_F(moving_slot, holds_from_before_are_handed_over_while_it_is_half_migrated) {
  crowd all{alice, bob};
  const server& target = nodes.begin_migration(slot);
  // Its waiter may not pass a queue that is out of reach.
  const auto fair = std::ranges::find(all.members, kind::fair, &crowd::member::of);
  crowd::member late = std::move(*fair);
  all.members.erase(fair);
  for (std::size_t index = 0; index < all.members.size(); index += 2) {
    nodes.migrate_key(all.members[index].rival->name(), target);
  }
  all.expect_hand_over();
  EXPECT_EQ(late.held.release(), release_result::released);
  nodes.finish_migration(slot, target);
  EXPECT_TRUE(late.waiting.get().verify());
}

TEST_F(moving_slot, a_fence_and_a_fair_acquire_wait_for_the_migration_to_end) {
  auto lock = alice.open<mutex>(slot + "job");
  const std::uint64_t earlier = lock.acquire().fence();
  const server& target = nodes.begin_migration(slot);
  const lease held = lock.acquire();
  auto fair = bob.open<fair_mutex>(slot + "fair");
  auto fenced = bob.open<mutex>(slot + "fenced", {.fenced = true});

  auto fence = in_background([&] { return held.fence(); });
  auto fair_waiter = take_in_background(fair);
  auto fenced_waiter = take_in_background(fenced);
  EXPECT_TRUE(still_waits(fence, 300ms));
  EXPECT_TRUE(still_waits(fair_waiter, 0ms));
  nodes.finish_migration(slot, target);
  EXPECT_GT(fence.get(), earlier);
  EXPECT_TRUE(fair_waiter.get().verify());
  EXPECT_GT(fenced_waiter.get().fence(), earlier);
}

TEST_F(moving_slot, resharding_under_load_loses_no_hold_and_makes_no_second_holder) {
  struct tally {
    std::atomic<int> inside = 0;
    std::atomic<int> holds = 0;
  };
  std::array<tally, every_kind.size()> tallies;
  std::atomic<bool> done = false;
  const auto contend = [&](std::size_t index) {
    const kind of = every_kind.at(index / 2);
    tally& own = tallies.at(index / 2);
    const lock_ptr lock = index % 2 == 0 ? alice.make(of, slot + name_of(of))
                                         : bob.make(rival_of(of), slot + name_of(of));
    while (!done) {
      lease held = take(*lock);
      ASSERT_TRUE(held.valid()) << of;
      EXPECT_EQ(++own.inside, 1) << of;
      std::this_thread::sleep_for(5ms);
      --own.inside;
      EXPECT_EQ(held.release(), release_result::released) << of;
      ++own.holds;
    }
  };
  const auto all_progress = [&] {
    for (tally& each : tallies) {
      each.holds = 0;
    }
    return eventually([&] {
      return std::ranges::all_of(tallies, [](const tally& each) { return each.holds >= 4; });
    });
  };

  auto load = in_background([&] { on_threads(2 * tallies.size(), contend); });
  EXPECT_NO_THROW({
    for (int move = 0; move < 6 && all_progress(); ++move) {
      const server& target = nodes.begin_migration(slot);
      EXPECT_TRUE(still_waits(load, move * 20ms));
      nodes.finish_migration(slot, target);
    }
  });
  EXPECT_TRUE(all_progress());
  done = true;
  load.get();
  EXPECT_TRUE(eventually([&] { return nodes.keys().empty(); }));
}

}  // namespace
}  // namespace redlatch::test
