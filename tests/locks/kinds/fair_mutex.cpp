// Strict order of arrival.

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

std::vector<setting> settings_with_one_queue() {
  auto all = settings();
  std::erase_if(all, [](const setting& each) { return !each.supports(kind::fair); });
  return all;
}

struct fair_rules : in_each_setting {
  fair_mutex ours = alice.open<fair_mutex>("job");
  fair_mutex theirs = bob.open<fair_mutex>("job");
};
INSTANTIATE_TEST_SUITE_P(everywhere, fair_rules, testing::ValuesIn(settings_with_one_queue()),
                         testing::PrintToStringParamName());

TEST_P(fair_rules, serves_the_threads_of_all_clients_in_order_of_arrival) {
  lease held = ours.acquire();
  std::vector<std::size_t> arrived;
  std::vector<std::size_t> served;
  std::vector<std::future<void>> waiters;
  for (std::size_t index = 0; index < 8; ++index) {
    waiters.push_back(in_background([&, index] {
      const lease turn = take(index % 3 == 0 ? ours : theirs);
      ASSERT_TRUE(turn.valid());
      served.push_back(index);
    }));
    arrived.push_back(index);
    ASSERT_TRUE(queue_reaches(index + 1, alice, "job"));
  }
  held.release();
  waiters.clear();
  EXPECT_EQ(served, arrived);
}

TEST_P(fair_rules, a_try_does_not_overtake_a_waiter_although_the_key_is_gone) {
  const lease held = ours.acquire();
  auto waiter = take_in_background(theirs);
  ASSERT_TRUE(queue_reaches(1, alice, "job"));
  place.delete_key("job");
  EXPECT_FALSE(is_free(ours));
  EXPECT_TRUE(waiter.get().valid());
}

TEST_P(fair_rules, a_waiter_that_gives_up_does_not_delay_the_next) {
  lease held = ours.acquire();
  std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
  auto quitter = in_background([&] { return theirs.try_acquire_for(patience, stop.get_token()); });
  ASSERT_TRUE(queue_reaches(1, alice, "job"));
  auto next = take_in_background(theirs);
  ASSERT_TRUE(queue_reaches(2, alice, "job"));
  stop.request_stop();
  EXPECT_FALSE(quitter.get());
  EXPECT_TRUE(queue_reaches(1, alice, "job"));
  held.release();
  EXPECT_FALSE(still_waits(next, slack));
  EXPECT_TRUE(next.get().valid());
}

}  // namespace
}  // namespace redlatch::test
