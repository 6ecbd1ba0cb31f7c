// A service shuts down while some of its threads wait for locks and others hold them.

#include <atomic>
#include <latch>

#include <redlatch/redlatch.hpp>

#include "promises/child.hpp"
#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct shutting_down : on_one_server {
  using call = std::function<void()>;

  /// Starts calls that wait for "busy". Each must throw `code` soon after `end_them` is called.
  void expect_waits_end(const std::vector<call>& calls, errc code, const call& end_them) {
    lease held = bob.open<mutex>("busy").acquire();
    std::vector<std::future<testing::AssertionResult>> running;
    running.reserve(calls.size());
    for (const call& each : calls) {
      running.push_back(in_background([&each, code] { return fails_with(code, std::cref(each)); }));
    }
    EXPECT_TRUE(queue_reaches(calls.size(), bob, "busy"));
    end_them();
    for (const auto& each : running) {
      EXPECT_FALSE(still_waits(each, slack));
    }
    EXPECT_TRUE(eventually([&] { return bob.inspect("busy").waiters == 0; }, slack));
    EXPECT_FALSE(has_key("also"));
    held.release();
    for (std::size_t index = 0; index < running.size(); ++index) {
      EXPECT_TRUE(running[index].get()) << "call " << index;
    }
  }

  client service{redis.url()};
  mutex busy{service, "busy"};
  mutex also{service, "also"};
};

TEST_F(shutting_down, a_stop_token_ends_the_wait_of_every_guard) {
  std::stop_source source;
  const std::stop_token stop = source.get_token();
  expect_waits_end({[&] { const scoped_lock guard{busy, stop}; },
                    [&] { const scoped_lock guard{busy, 1h, stop}; },
                    [&] { const scoped_lock guard{stop, also, busy}; },
                    [&] { const scoped_lock guard{1h, stop, busy, also}; },
                    [&] { with_lock(busy, 1h, stop, [] { ADD_FAILURE() << "it ran"; }); }},
                   errc::cancelled, [&] { source.request_stop(); });
  EXPECT_TRUE(fails_with(errc::cancelled, [&] { const scoped_lock guard{also, stop}; }));
  EXPECT_TRUE(scoped_lock(also, std::stop_token{}).valid());
}

TEST_F(shutting_down, close_ends_every_kind_of_wait) {
  expect_waits_end(
      {[&] { const scoped_lock guard{busy}; }, [&] { const scoped_lock guard{also, busy}; },
       [&] { with_lock(busy, 1h, [] { ADD_FAILURE() << "it ran"; }); },
       [&] { const std::scoped_lock guard{busy}; },
       [&] { static_cast<void>(busy.try_acquire_for(1h)); },
       [&] { static_cast<void>(fair_mutex{service, "busy"}.acquire()); },
       [&] { static_cast<void>(multi_mutex{service, {"also", "busy"}}.acquire()); }},
      errc::closed, [&] { service.close(0s); });
}

TEST_F(shutting_down, close_refuses_later_calls_and_may_be_repeated) {
  service.close(0s);
  EXPECT_TRUE(fails_with(errc::closed, [&] { return also.try_acquire(); }));
  EXPECT_TRUE(fails_with(errc::closed, [&] { also.lock(); }));
  EXPECT_TRUE(fails_with(errc::closed, [&] { return service.inspect("also"); }));
  EXPECT_TRUE(fails_with(errc::closed, [&] { return client{service}.list(); }));
  service.close(1h);
  EXPECT_EQ(redis.keys(), words{});
}

TEST_F(shutting_down, close_keeps_a_hold_until_its_holder_has_stopped) {
  lease held = mutex{service, "job", {.ttl = short_ttl}}.acquire();
  const std::stop_token told = held.stop_token();
  auto closing = in_background([&] { service.close(1h); });
  EXPECT_TRUE(eventually([&] { return told.stop_requested(); }));
  EXPECT_TRUE(throughout(short_ttl + 200ms, [&] { return has_key("job") && held.valid(); }));
  EXPECT_TRUE(still_waits(closing));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_FALSE(still_waits(closing, slack));
}

TEST_F(shutting_down, close_ends_and_releases_the_holds_that_outlast_the_grace) {
  const lease forgotten = semaphore{service, "permits", 2}.acquire();
  const lease pair = multi_mutex{service, {"a", "b"}}.acquire();
  std::latch closed{1};
  std::atomic<bool> locked = false;
  const std::jthread stuck{[&] {
    const std::scoped_lock guard{busy};
    locked = true;
    closed.wait();
  }};
  EXPECT_TRUE(eventually([&] { return locked.load(); }));
  const background_wait next{bob.make(kind::mutex, "busy")};
  EXPECT_TRUE(queue_reaches(1, bob, "busy"));

  const stopwatch watch;
  service.close(300ms);
  EXPECT_GE(watch.elapsed_ms(), 299);
  EXPECT_EQ(redis.call({"EXISTS", "permits", "a", "b"}).integer, 0);
  EXPECT_FALSE(forgotten.valid());
  EXPECT_TRUE(pair.stop_token().stop_requested());
  EXPECT_TRUE(next.ends_within(slack));
  closed.count_down();
}

TEST_F(shutting_down, close_returns_although_the_server_is_frozen) {
  const client impatient{redis.url("io_timeout=500ms")};
  const lease held = mutex{impatient, "job"}.acquire();
  redis.freeze();
  auto closing = in_background([&] { impatient.close(100ms); });
  EXPECT_FALSE(still_waits(closing, 600ms + slack));
  EXPECT_FALSE(held.valid());
  redis.thaw();
}

TEST_F(shutting_down, close_may_be_called_by_a_stop_callback) {
  const lease lost = busy.acquire();
  const lease other = also.acquire();
  std::promise<void> closed;
  const std::stop_callback on_loss{lost.stop_token(), [&] {
                                     service.close(0s);
                                     closed.set_value();
                                   }};
  redis.call({"DEL", "busy"});
  EXPECT_FALSE(lost.verify());
  EXPECT_FALSE(still_waits(closed.get_future(), patience));
  EXPECT_FALSE(has_key("also"));
}

int drop_the_lease_last(const words& given) {
  const lease held = mutex{client{given.at(0)}, "job", {.wait_for_release = false}}.acquire();
  return held.valid() ? 0 : 1;
}

const child_program lease_outlives_client{"lease_outlives_client", drop_the_lease_last};

// As with `std::mutex`, whoever gets the lock next may destroy it before `unlock()` has returned.
TEST_F(shutting_down, an_unlock_keeps_its_client_when_another_thread_destroys_the_mutex) {
  proxy wire{redis.port()};
  auto kept_by_the_client = std::make_shared<int>();
  const std::weak_ptr<int> engine = kept_by_the_client;
  auto lock = std::make_unique<mutex>(
      client{wire.url("io_timeout=1m"),
             {.on_event = [kept = std::move(kept_by_the_client)](const event&) {}}},
      "job");
  std::latch locked{1};
  std::jthread holder{[&, &shared = *lock] {
    shared.lock();
    shared.unlock();  // The server learns the script.
    shared.lock();
    wire.delay_replies(1h);
    locked.count_down();
    shared.unlock();
  }};
  locked.wait();
  EXPECT_TRUE(loses_key("job"));
  lock.reset();
  EXPECT_FALSE(engine.expired());
  wire.heal();
  holder.join();
  EXPECT_TRUE(eventually([&] { return engine.expired(); }));
}

// The lease's destructor waits for nothing, and without scripts a release takes two round trips.
TEST(normal_exit, waits_for_the_release_of_a_lease_that_outlived_its_client) {
  const server redis;
  proxy wire{redis.port()};
  wire.delay_replies(50ms);
  process child = lease_outlives_client.start({wire.url("scripting=false")});
  ASSERT_EQ(child.wait(), 0) << child.errors();
  EXPECT_TRUE(eventually([&] { return redis.keys().empty(); }));
}

}  // namespace
}  // namespace redlatch::test
