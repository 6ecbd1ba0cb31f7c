// Processes of the last release beside processes of this code, as during an upgrade.

#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <map>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include <redlatch/redlatch.hpp>

#include "support/deployment.hpp"
#include "support/eventually.hpp"
#include "support/process.hpp"

namespace redlatch::test {
namespace {

/// Two kinds that exclude each other on one name, as peer.cpp calls them.
struct rivals {
  std::string holder;
  std::string waiter;
};

struct hold_record {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::uint64_t fence = 0;
};

bool has_fence(const std::string& kind) { return kind != "read" && kind != "permit"; }

/// The deployment, the kinds, and whether the release is the first holder.
class mixed_versions : public testing::TestWithParam<std::tuple<std::string, rivals, bool>> {
 protected:
  void SetUp() override {
    if (std::string{OLD_PEER}.empty()) {
      GTEST_SKIP() << "git's history here does not have REDLATCH_RELEASED_COMMIT";
    }
  }

  static deployment& servers() {
    static std::map<std::string, deployment> started;
    const std::string& shape = std::get<0>(GetParam());
    const deployment_options options{.shape =
                                         shape == "cluster" ? topology::cluster : topology::single};
    return started.try_emplace(shape, options).first->second;
  }

  static const rivals& kinds() { return std::get<1>(GetParam()); }

  /// Starts the holder's or the waiter's version. Its tokens name that role as their owner.
  [[nodiscard]] process start(const std::string& role, const words& action) const {
    const bool holder = role == "holder";
    words argv{holder == std::get<2>(GetParam()) ? OLD_PEER : NEW_PEER,
               servers().url("owner=" + role), holder ? kinds().holder : kinds().waiter, name};
    argv.insert(argv.end(), action.begin(), action.end());
    return process::spawn(argv);
  }

  /// Waits until a peer holds the lock.
  static std::uint64_t fence_of(const process& peer) {
    wait_until("a peer has the lock", [&] { return peer.output().ends_with('\n'); });
    return std::stoull(peer.output().substr(std::string{"got "}.size()));
  }

  static void release(process& peer) {
    peer.signal(SIGUSR1);
    EXPECT_EQ(peer.wait_for(patience), 0) << peer.errors();
  }

  /// The lock under `name`, or its only stripe that is held.
  [[nodiscard]] lock_info inspect() const {
    const client observer{servers().url()};
    const auto held = observer.list(name);
    return held.empty() ? lock_info{} : observer.inspect(held.front().name);
  }

  std::string name =
      "{" + std::string{testing::UnitTest::GetInstance()->current_test_info()->name()} + "}";
};

TEST_P(mixed_versions, exclude_each_other_and_hand_over) {
  auto holder = start("holder", {"hold"});
  const std::uint64_t first_fence = fence_of(holder);
  auto refused = start("waiter", {"try"});
  EXPECT_EQ(refused.wait_for(patience), 1) << refused.errors();
  EXPECT_EQ(refused.output(), "busy\n");

  auto waiter = start("waiter", {"hold"});
  if (kinds().waiter == "redisson") {
    release(holder);  // This kind has no queue.
  } else {
    // A paused waiter cannot take the lock itself, so only the release can have given it.
    ASSERT_TRUE(eventually([&] { return inspect().waiters == 1; })) << waiter.errors();
    waiter.pause();
    EXPECT_EQ(waiter.output(), "");
    release(holder);
    const auto owners = inspect().owners;
    ASSERT_EQ(owners.size(), 1U);
    EXPECT_EQ(owners.front().owner, "waiter");
    waiter.resume();
  }
  const std::uint64_t second_fence = fence_of(waiter);
  if (has_fence(kinds().waiter)) {
    EXPECT_GT(second_fence, first_fence);
  }
  release(waiter);
  EXPECT_EQ(inspect().kind, lock_kind::none);
}

TEST_P(mixed_versions, take_turns_with_rising_fences) {
  constexpr std::size_t cycles = 25;
  auto gate = start("holder", {"hold"});
  fence_of(gate);
  std::vector<process> peers;
  for (const char* role : {"holder", "waiter"}) {
    peers.push_back(start(role, {"cycle", std::to_string(cycles)}));
  }
  // They start together, unless the kind has no queue to show that, or a reader joins the gate.
  if (kinds().holder != "redisson" && kinds().holder != "read") {
    ASSERT_TRUE(eventually([&] { return inspect().waiters == 2; }));
  }
  release(gate);

  std::vector<hold_record> holds;
  for (auto& peer : peers) {
    ASSERT_EQ(peer.wait_for(patience), 0) << peer.errors();
    std::istringstream lines{peer.output()};
    for (hold_record hold; lines >> hold.begin >> hold.end >> hold.fence;) {
      holds.push_back(hold);
    }
  }
  ASSERT_EQ(holds.size(), 2 * cycles);
  std::ranges::sort(holds, {}, &hold_record::begin);
  hold_record last;
  for (const hold_record& hold : holds) {
    EXPECT_GT(hold.begin, last.end);
    EXPECT_TRUE(hold.fence == 0 || hold.fence > last.fence)
        << hold.fence << " after " << last.fence;
    last = {hold.begin, hold.end, std::max(hold.fence, last.fence)};
  }
}

std::string label(const testing::TestParamInfo<mixed_versions::ParamType>& test) {
  const auto& [shape, kinds, old_holds] = test.param;
  return shape + (old_holds ? "_old_" : "_new_") + kinds.holder +
         (old_holds ? "_to_new_" : "_to_old_") + kinds.waiter;
}

INSTANTIATE_TEST_SUITE_P(
    release, mixed_versions,
    testing::Combine(testing::Values("single", "cluster"),
                     testing::Values(rivals{"mutex", "mutex"}, rivals{"recursive", "recursive"},
                                     rivals{"fair", "fair"}, rivals{"multi", "multi"},
                                     rivals{"striped", "striped"}, rivals{"redisson", "redisson"},
                                     rivals{"permit", "permit"}, rivals{"write", "write"},
                                     rivals{"write", "read"}, rivals{"read", "write"}),
                     testing::Bool()),
    label);

}  // namespace
}  // namespace redlatch::test
