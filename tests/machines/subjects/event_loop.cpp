// The event loop's own rules.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct loop_time : fixture {
  loop_time() { alice.clock_read_time = 1us; }

  engine& alice = connect();
  detail::event_loop& loop = alice.core.nodes.loop;
};

TEST_F(loop_time, replies_that_arrive_together_share_one_read_of_the_clock) {
  const auto& first = alice.acquire(alice.define("first"));
  const auto& second = alice.acquire(alice.define("second"));
  run_for(1s);
  ASSERT_TRUE(first.value && second.value);
  EXPECT_EQ(first.value->acquired, second.value->acquired);
}

TEST_F(loop_time, posted_actions_share_one_read_and_then_the_time_goes_on) {
  std::vector<clock::time_point> seen;
  const auto look = [&] { seen.push_back(loop.now()); };
  loop.post(look);
  loop.post([&] {
    look();
    loop.post(look);
  });
  const auto posted_at = loop.now();
  loop.run_posted();
  loop.run_posted();
  look();
  EXPECT_THAT(seen, ::testing::ElementsAre(posted_at + 1us, posted_at + 1us, posted_at + 2us,
                                           posted_at + 3us));
}

}  // namespace
}  // namespace redlatch::machines
