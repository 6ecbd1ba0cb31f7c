// What a callback on a lease's stop token may do.

#include <atomic>
#include <latch>

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

using loss_callback = on_one_server;

TEST_F(loss_callback, may_release_its_lease_and_take_another) {
  auto lock = alice.open<mutex>("job", {.ttl = short_ttl});
  lease held = lock.acquire();
  std::atomic<bool> done = false;
  const std::stop_callback on_loss{held.stop_token(), [&] {
                                     EXPECT_EQ(held.release(), release_result::lost);
                                     EXPECT_TRUE(take(lock).verify());
                                     done = true;
                                   }};
  redis.call({"DEL", "job"});
  EXPECT_TRUE(eventually([&] { return done.load(); }));
}

TEST_F(loss_callback, may_call_unlock) {
  auto lock = alice.open<recursive_mutex>("job", {.ttl = short_ttl});
  const std::scoped_lock guard{lock};
  const lease held = lock.acquire();
  std::atomic<bool> done = false;
  const std::stop_callback on_loss{held.stop_token(), [&] {
                                     lock.unlock();
                                     done = true;
                                   }};
  redis.call({"DEL", "job"});
  EXPECT_TRUE(eventually([&] { return done.load(); }));
  EXPECT_EQ(alice.stats().misuses, 1);
}

TEST_F(loss_callback, may_drop_the_last_handle_of_its_client) {
  const proxy wire{redis.port()};
  lease held = test_client{wire.url()}.open<mutex>("job", {.ttl = short_ttl}).acquire();
  std::atomic<bool> done = false;
  const std::stop_callback on_loss{held.stop_token(), [&] {
                                     held = {};
                                     done = true;
                                   }};
  redis.call({"DEL", "job"});
  EXPECT_TRUE(eventually([&] { return done.load(); }));
  EXPECT_TRUE(eventually([&] { return wire.open_connections() == 0; }));
}

TEST_F(loss_callback, one_that_blocks_delays_no_renewal_and_no_other_notice) {
  const lease stuck = alice.open<mutex>("stuck", {.ttl = short_ttl}).acquire();
  const lease second = alice.open<mutex>("second", {.ttl = short_ttl}).acquire();
  const lease bystander = alice.open<mutex>("bystander", {.ttl = short_ttl}).acquire();
  std::atomic<bool> blocking = false;
  std::latch unblock{1};
  const std::stop_callback on_loss{stuck.stop_token(), [&] {
                                     blocking = true;
                                     unblock.wait();
                                   }};
  redis.call({"DEL", "stuck"});
  EXPECT_TRUE(eventually([&] { return blocking.load(); }));

  EXPECT_FALSE(second.stop_token().stop_requested());
  redis.call({"DEL", "second"});
  EXPECT_TRUE(hears_of_loss(second));
  EXPECT_TRUE(throughout(short_ttl, [&] { return bystander.valid(); }));
  EXPECT_TRUE(bystander.verify());
  unblock.count_down();
}

}  // namespace
}  // namespace redlatch::test
