// After a short fault of the connection, the client must find one that works and keep it.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

// Requests that have waited for the new connection have too little time left for its round trip.
TEST(blip, under_steady_traffic_to_a_distant_server_is_over_when_the_server_answers) {
  server redis;
  proxy wire{redis.port()};
  const test_client owner{wire.url("io_timeout=1s")};
  ASSERT_TRUE(is_free(*owner.make(kind::mutex, "first")));
  wire.delay_replies(250ms);
  const auto won = std::make_shared<std::atomic<int>>(0);
  const std::jthread traffic{[&](const std::stop_token& stop) {
    for (int index = 0; !stop.stop_requested(); ++index) {
      owner.open<mutex>(std::to_string(index))
          .async_try_acquire()
          .start([won](const std::exception_ptr& failed, const auto& /*held*/) {
            *won += failed ? 0 : 1;
          });
      std::this_thread::sleep_for(25ms);
    }
  }};
  redis.freeze();
  ASSERT_TRUE(eventually([&] { return wire.connections() > 1; }));
  *won = 0;
  redis.thaw();
  EXPECT_TRUE(eventually([&] { return *won > 50; }));
}

struct dead_connection : testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, dead_connection,
                         testing::Values("min_replicas=0", "min_replicas=1", "scripting=false"));

// The other call has much more time, and its `WAIT` or `WATCH` is ahead of the renewal.
TEST_P(dead_connection, is_found_in_time_by_a_renewal_behind_another_call) {
  deployment pair{{.replicas = 1}};
  proxy wire{pair.master_of().port()};
  const test_client owner{wire.url(std::string{"io_timeout=20s&"} + GetParam())};
  const lease other = owner.open<mutex>("other").acquire();
  const lease held = owner.open<mutex>("job", {.ttl = 3 * short_ttl}).acquire();
  wire.drop_reply_to("other");
  auto extension = in_background([&] { return other.extend(1min); });
  EXPECT_TRUE(throughout(3 * short_ttl, [&] { return held.valid(); }));
  EXPECT_TRUE(extension.get());
}

}  // namespace
}  // namespace redlatch::test
