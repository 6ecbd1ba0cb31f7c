// expiry_queue: when stop tokens fire.

#include <redlatch/detail/lock/expiry_queue.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct expiry : two_clients {
  hold_ptr watch() {
    hold_ptr hold = detail::new_hold(alice.core.nodes, alices);
    hold->validity.begin(end);
    hold->signal = std::make_unique<detail::loss_signal>();
    queue.add(hold);
    return hold;
  }

  /// When each hold is given up, until `limit`.
  std::vector<clock::time_point> firings(clock::time_point limit = detail::never) {
    std::vector<clock::time_point> times;
    while (queue.next_due() < limit) {
      now = std::max(now, queue.next_due());
      queue.expire(now, [&](detail::hold& hold) {
        EXPECT_FALSE(hold.validity.stands(now));
        times.push_back(now);
      });
    }
    return times;
  }

  detail::expiry_queue queue{0s};
  clock::time_point end = now + 30s;
};

TEST_F(expiry, one_hold_is_given_up_just_before_its_end) {
  watch();
  EXPECT_THAT(firings(), ::testing::ElementsAre(end - 1ms));
}

TEST_F(expiry, nine_holds_leave_time_for_four_doublings_of_the_callback_threads) {
  for (int index = 0; index < 9; ++index) {
    watch();
  }
  EXPECT_EQ(firings().front(), end - 1ms - 8 * 250us - 4ms);
}

TEST_F(expiry, many_holds_are_spread_out_before_their_end) {
  for (int index = 0; index < 10'000; ++index) {
    watch();
  }
  const auto times = firings();
  ASSERT_EQ(times.size(), 10'000U);
  EXPECT_EQ(times.front(), end - 1ms - 9'999 * 250us - 14ms);
  EXPECT_EQ(times.back(), end - 1ms);
}

TEST_F(expiry, no_hold_is_given_up_before_the_last_quarter_of_its_ttl) {
  for (int index = 0; index < 40'000; ++index) {
    watch();
  }
  EXPECT_EQ(firings().front(), end - 7500ms);
}

TEST_F(expiry, a_late_renewal_or_a_release_saves_a_hold_that_was_at_risk) {
  const hold_ptr renewed = watch();
  const hold_ptr released = watch();
  ASSERT_TRUE(firings(end - 1s).empty());
  ASSERT_TRUE(renewed->validity.prolong(end + 30s, now));
  detail::expiry_queue::remove(*released);
  EXPECT_THAT(firings(), ::testing::ElementsAre(end + 30s - 1ms));
}

}  // namespace
}  // namespace redlatch::machines
