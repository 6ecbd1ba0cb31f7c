// With `hand_over = false`, a released key stays free for clients that only poll.

#include <atomic>

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

using no_hand_over = on_one_server;

TEST_F(no_hand_over, a_release_leaves_the_key_free_and_the_waiter_still_gets_it) {
  proxy wire{redis.port()};
  const test_client holder{redis.url("hand_over=false")};
  const test_client distant{wire.url(), {.hand_over = false}};
  for (const kind of : {kind::mutex, kind::recursive}) {
    lease held = take(*holder.make(of, name_of(of)));
    background_wait waiter{distant.make(of, name_of(of))};
    ASSERT_FALSE(waiter.ends_within(200ms));
    wire.delay_requests(1h);
    held.release();
    EXPECT_FALSE(has_key(name_of(of)));
    wire.heal();
    EXPECT_TRUE(waiter.ends_within(slack));
    EXPECT_TRUE(waiter.finish().verify());
  }
}

TEST_F(no_hand_over, a_client_without_scripts_gets_a_share_beside_four_that_contend) {
  std::stop_source stop;
  std::atomic<int> holds = 0;
  auto load = in_background([&] {
    on_threads(4, [&](std::size_t) {
      auto lock = test_client{redis.url("hand_over=false")}.open<mutex>("job");
      while (const auto held = lock.acquire(stop.get_token())) {
        ++holds;
        std::this_thread::sleep_for(2ms);
      }
    });
  });
  auto poller = test_client{redis.url("scripting=false")}.open<mutex>("job");
  for (int turn = 0; turn < 5 && !HasFailure(); ++turn) {
    EXPECT_TRUE(eventually([&, before = holds.load()] { return holds > before + 20; }));
    EXPECT_TRUE(take(poller).valid());
  }
  stop.request_stop();
  load.get();
}

}  // namespace
}  // namespace redlatch::test
