// What must not wait for the server: asynchronous calls, and releases that nobody waits for.

#include <array>
#include <cstdlib>

#include "async/fixture.hpp"
#include "async/started.hpp"
#include "support/process.hpp"
#include "support/proxy.hpp"

namespace redlatch::test {
namespace {

struct not_blocking : two_clients {};

const lock_options no_waiting{.wait_for_release = false};  // NOLINT(cert-err58-cpp)

// A call that waited for the frozen server would take an hour, so no clock is needed.
TEST_F(not_blocking, no_call_waits_for_a_frozen_server) {
  const client patient{redis.url("io_timeout=1h")};
  mutex lock{patient, "stock"};
  mutex hasty{patient, "hasty", no_waiting};
  const auto take_one = [&](const char* name) {
    return started(mutex{patient, name}.async_acquire()).get();
  };
  const lease asked = take_one("asked");
  lease released = take_one("released");
  lease dropped = take_one("dropped");
  hasty.lock();

  redis.freeze();
  dropped = {};
  hasty.unlock();
  operation_handle handle;
  auto cancelled = started(lock.async_acquire(), &handle);
  handle.cancel();
  auto tried = started(mutex{patient, "tried"}.async_try_acquire());
  auto fence = started(asked.async_fence());
  auto extended = started(asked.async_extend(1min));
  auto release = started(released.async_release());
  auto listed = started(patient.async_list());
  EXPECT_TRUE(fails_with(errc::cancelled, [&] { return cancelled.get(); }));
  EXPECT_TRUE(still_waits(tried) && still_waits(fence, 0ms) && still_waits(release, 0ms));

  redis.thaw();
  EXPECT_TRUE(tried.get());
  EXPECT_GT(fence.get(), 0);
  EXPECT_TRUE(extended.get());
  EXPECT_EQ(release.get(), release_result::released);
  EXPECT_FALSE(listed.get().empty());
  EXPECT_TRUE(
      eventually([&] { return redis.call({"EXISTS", "dropped", "hasty", "stock"}).integer == 0; }));
}

TEST_F(not_blocking, a_lease_with_the_last_share_of_its_client_does_not_wait_for_its_end) {
  // The end of a client waits 500 ms for a frozen server. The best of a few tries is well below.
  long long fastest = 500;
  for (int round = 0; round < 5 && fastest >= 250; ++round) {
    lease held = started(mutex{client{redis.url()}, "stock"}.async_acquire()).get();
    redis.freeze();
    const stopwatch watch;
    held = {};
    fastest = std::min(fastest, watch.elapsed_ms());
    redis.thaw();
    EXPECT_TRUE(nothing_is_left());
  }
  EXPECT_LT(fastest, 250);
}

TEST_F(not_blocking, a_recipe_with_the_last_share_of_its_client_does_not_wait_for_its_end) {
  redis.freeze();
  long long fastest = 500;
  for (int round = 0; round < 5 && fastest >= 250; ++round) {
    std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
    auto begun = started(
        once{client{redis.url("io_timeout=1h")}, "pay"}.async_begin("k", 1h, {}, stop.get_token()));
    EXPECT_TRUE(still_waits(begun));
    const stopwatch watch;
    stop.request_stop();
    EXPECT_TRUE(fails_with(errc::cancelled, [&] { return begun.get(); }));
    fastest = std::min(fastest, watch.elapsed_ms());
  }
  EXPECT_LT(fastest, 250);
}

TEST_F(not_blocking, an_unstarted_recipe_with_the_last_share_does_not_wait_either) {
  long long fastest = 500;
  for (int round = 0; round < 5 && fastest >= 250; ++round) {
    std::optional<operation<claim>> unused;
    {
      const client owner{redis.url()};
      unused = once{owner, "pay"}.async_begin("k", 1h);
      const lease held = started(mutex{owner, "stock"}.async_acquire()).get();
      redis.freeze();
    }
    const stopwatch watch;
    unused.reset();
    fastest = std::min(fastest, watch.elapsed_ms());
    redis.thaw();
    EXPECT_TRUE(nothing_is_left());
  }
  EXPECT_LT(fastest, 250);
}

template <class Lock>
void expect_never_to_meet_itself(Lock lock) {
  for (int round = 0; round < 50; ++round) {
    ASSERT_TRUE(lock.try_acquire()) << lock.name() << ' ' << round;
    ASSERT_TRUE(started(lock.async_try_acquire()).get()) << lock.name() << ' ' << round;
  }
}

TEST_F(not_blocking, the_next_acquire_never_finds_the_key_that_the_client_has_just_let_go) {
  // Without its script, a release needs a second round trip.
  const std::jthread flusher{[&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(3ms)) {
      redis.call({"SCRIPT", "FLUSH"});
    }
  }};
  on_threads(3, [&](std::size_t index) {
    const std::string name = std::to_string(index);
    expect_never_to_meet_itself(mutex{alice, name, no_waiting});
    expect_never_to_meet_itself(fair_mutex{alice, name + "fair", no_waiting});
    expect_never_to_meet_itself(shared_mutex{alice, name + "shared", no_waiting});
    expect_never_to_meet_itself(semaphore{alice, name + "permit", 1, no_waiting});
    expect_never_to_meet_itself(redisson_mutex{alice, name + "redisson", no_waiting});
    expect_never_to_meet_itself(multi_mutex{alice, {name + "a", name + "b"}, no_waiting});
  });
}

// The unlock waits behind the other calls, and a renewal may become due meanwhile.
TEST_F(not_blocking, an_unlock_counts_although_its_thread_ends_before_it_has_started) {
  std::atomic<int> misuses = 0;
  {
    const client own{redis.url(), {.on_event = [&](const event& what) {
                       misuses += what.type == event_type::misuse ? 1 : 0;
                     }}};
    for (int round = 0; round < 20; ++round) {
      mutex brief{own, "brief", {.ttl = 50ms, .wait_for_release = false}};
      std::vector<pending<std::optional<lease>>> tries(1500);
      std::jthread{[&] {
        const std::lock_guard guard{brief};
        for (std::size_t index = 0; index < tries.size(); ++index) {
          tries[index] = started(mutex{own, std::to_string(index)}.async_try_acquire());
        }
      }}.join();
      for (auto& each : tries) {
        each.get();
      }
    }
  }
  EXPECT_EQ(misuses, 0);
}

// Releases that are ready together share a request. Each must still get its own result.
TEST_F(not_blocking, a_batch_of_releases_spares_a_successor_and_hands_over_to_a_waiter) {
  for (const char* mget : {"+mget", "-mget"}) {
    SCOPED_TRACE(mget);
    redis.call({"ACL", "SETUSER", "default", mget});
    std::vector<lease> held(2000);
    for (std::size_t index = 0; index < held.size(); ++index) {
      held[index] = mutex{alice, index == 1500 ? "stock" : std::to_string(index)}.acquire();
    }
    redis.call({"SET", "1501", "a successor"});
    redis.call({"DEL", "1502", "1503"});
    redis.call({"HSET", "1503", "another", "kind"});
    auto waiter = started(rival.async_acquire());
    ASSERT_TRUE(has_waiters(1));

    redis.reset_calls();
    std::vector<pending<release_result>> results(held.size());
    // Releases go together only while others are open and the I/O thread drives.
    redis.freeze();
    results.front() = started(held.front().async_release());
    EXPECT_TRUE(still_waits(results.front()));
    std::transform(held.begin() + 1, held.end(), results.begin() + 1,
                   [](lease& each) { return started(each.async_release()); });
    redis.thaw();
    for (std::size_t index = 0; index < held.size(); ++index) {
      const bool gone = index >= 1501 && index <= 1503;
      ASSERT_EQ(results[index].get(), gone ? release_result::lost : release_result::released);
    }
    EXPECT_LT(redis.calls("evalsha"), 2000);
    EXPECT_EQ(waiter.get().release(), release_result::released);
    EXPECT_EQ(redis.call({"DEL", "1501", "1503"}).integer, 2);
    EXPECT_TRUE(nothing_is_left());
  }
}

struct exiting : testing::Test {
  /// Runs `body` in a process of its own, on a server that is some way off and knows no script.
  static void expect_release_by(const std::function<void(const std::string&)>& body) {
    const server redis;
    proxy wire{redis.port()};
    wire.delay_replies(5ms);
    const std::string url = wire.url();
    process child = process::fork([&] {
      body(url);
      return 0;
    });
    ASSERT_EQ(child.wait(), 0) << child.errors();
    EXPECT_EQ(redis.calls("set"), 1);
    EXPECT_TRUE(eventually([&] { return redis.keys().empty(); }));
  }
};

TEST_F(exiting, delivers_the_release_of_an_unlock) {
  if (thread_sanitized) {
    GTEST_SKIP() << "ThreadSanitizer allows no thread after a fork";
  }
  expect_release_by([](const std::string& url) {
    mutex lock{client{url}, "stock", no_waiting};
    lock.lock();
    lock.unlock();
  });
  expect_release_by([](const std::string& url) {
    const lease outlives_the_client = mutex{client{url}, "stock", no_waiting}.acquire();
  });
  expect_release_by([](const std::string& url) {
    mutex lock{client{url}, "stock"};
    started(lock.async_acquire()).get() = {};
    std::_Exit(0);
  });
}

TEST_F(exiting, in_a_forked_child_does_not_wait_for_a_release_of_the_parent) {
  if (sanitized) {
    GTEST_SKIP() << "a sanitizer does slow work of its own at exit";
  }
  server redis;
  mutex lock{client{redis.url("io_timeout=1h")}, "stock", no_waiting};
  lock.lock();
  redis.freeze();
  lock.unlock();
  long long fastest = 500;
  for (int round = 0; round < 5 && fastest >= 250; ++round) {
    const stopwatch watch;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): this is what is tested
    process::fork([]() -> int { std::exit(0); }).wait();
    fastest = std::min(fastest, watch.elapsed_ms());
  }
  redis.thaw();
  EXPECT_LT(fastest, 250);
}

TEST_F(exiting, waits_for_a_frozen_server_only_once_however_many_global_leases_there_are) {
  if (thread_sanitized) {
    GTEST_SKIP() << "ThreadSanitizer allows no thread after a fork";
  }
  static constexpr int leases = 40;
  const server redis;
  process child = process::fork([&]() -> int {
    static std::array<lease, leases> globals;
    const client owner{redis.url("io_timeout=1h")};
    for (std::size_t index = 0; index < leases; ++index) {
      globals.at(index) = mutex{owner, std::to_string(index), no_waiting}.acquire();
      // Each is then destroyed in a step of its own, as a separate global would be.
      static_cast<void>(std::atexit([] {
        static std::size_t next = 0;
        globals.at(next++) = {};
      }));
    }
    redis.call({"CLIENT", "PAUSE", "60000"});
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): this is what is tested
  });
  EXPECT_EQ(child.wait_for(leases * 500ms / 2), 0) << child.errors();
}

// Without scripts a release takes two round trips.
TEST_F(exiting, waits_for_the_release_of_a_client_that_is_not_destroyed) {
  if (thread_sanitized) {
    GTEST_SKIP() << "ThreadSanitizer allows no thread after a fork";
  }
  const std::vector<std::function<void(mutex&)>> ways_to_release{
      [](mutex& lock) { const std::scoped_lock guard{lock}; },
      [](mutex& lock) { const lease held = lock.acquire(); },
      [](mutex& lock) { static_cast<void>(lock.acquire().async_release()); }};
  for (const auto& release : ways_to_release) {
    expect_release_by([&](const std::string& url) {
      mutex lock{client{url + "?scripting=false"}, "stock", no_waiting};
      release(lock);
      std::exit(0);  // NOLINT(concurrency-mt-unsafe): this is what is tested
    });
  }
}

}  // namespace
}  // namespace redlatch::test
