// What is special to `mutex`: its bytes on the wire, and passing a hold on.

#include <unistd.h>

#include <algorithm>
#include <array>

#include "locks/harness/fixtures.hpp"
#include "locks/processes/worker.hpp"

namespace redlatch::test {
namespace {

using mutex_format = on_one_server;

/// The text with `x` for each hexadecimal digit.
std::string shape_of(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); }, 'x');
  return text;
}

TEST_F(mutex_format, an_acquire_is_one_bare_set_of_the_prefixed_name) {
  const test_client owner{redis.url(), {.key_prefix = "app:"}};
  auto lock = owner.open<mutex>("job", {.ttl = 45s});
  ASSERT_TRUE(is_free(lock));
  admin_connection monitor = redis.connect();
  monitor.call({"MONITOR"});

  const lease held = lock.acquire();
  redis.call({"ECHO", "done"});
  const std::string first = monitor.receive().text;
  EXPECT_TRUE(first.ends_with(R"("SET" "app:job" ")" + held.token() + R"(" "NX" "PX" "45000")"))
      << first;
  const std::string second = monitor.receive().text;
  EXPECT_TRUE(second.ends_with(R"("ECHO" "done")")) << second;
  EXPECT_EQ(redis.keys(), words{"app:job"});
}

TEST_F(mutex_format, a_cycle_is_two_requests_and_scripts_go_by_their_hash) {
  const proxy wire{redis.port()};
  auto lock = test_client{wire.url()}.open<mutex>("job");
  ASSERT_TRUE(is_free(lock));
  redis.reset_calls();
  const long long before = wire.requests();
  for (int round = 0; round < 10; ++round) {
    lock.lock();
    lock.unlock();
  }
  EXPECT_EQ(wire.requests() - before, 20);
  EXPECT_EQ(redis.calls("evalsha"), 10);
}

TEST_F(mutex_format, a_token_is_a_random_uuid_and_the_owner) {
  const lease held = test_client{redis.url(), {.owner = "web 1"}}.open<mutex>("job").acquire();
  const std::string token = held.token();
  EXPECT_EQ(redis.call({"GET", "job"}).text, token);
  EXPECT_EQ(shape_of(token.substr(0, 36)), "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx");
  EXPECT_EQ(token.at(14), '4');
  EXPECT_NE(std::string_view{"89ab"}.find(token.at(19)), std::string_view::npos);
  EXPECT_EQ(token.substr(36), "@web 1");
}

TEST_F(mutex_format, the_default_owner_is_the_host_and_process) {
  std::array<char, 256> host{};
  ASSERT_EQ(::gethostname(host.data(), host.size() - 1), 0);
  EXPECT_EQ(alice.open<mutex>("job").acquire().token().substr(36),
            "@" + std::string{host.data()} + ":" + std::to_string(::getpid()));
}

TEST_F(mutex_format, a_fenced_lock_has_its_fence_after_one_request) {
  const proxy wire{redis.port()};
  auto lock = test_client{wire.url()}.open<mutex>("job", {.fenced = true});
  const std::uint64_t earlier = lock.acquire().fence();
  const long long before = wire.requests();
  const lease held = lock.acquire();
  EXPECT_GT(held.fence(), earlier);
  EXPECT_EQ(wire.requests() - before, 1);
}

TEST_F(mutex_format, only_a_mutex_can_be_detached) {
  for (const kind of : {kind::reader, kind::writer, kind::permit, kind::multi, kind::redisson}) {
    lease held = alice.make(of, "job")->acquire();
    EXPECT_TRUE(fails_with(errc::unsupported, [&] { return held.detach(); })) << of;
    EXPECT_EQ(held.release(), release_result::released) << of;
  }
}

struct mutex_rules : in_each_setting {};
REDLATCH_FOR_EACH_SETTING(mutex_rules);

TEST_P(mutex_rules, a_detached_hold_is_adopted_by_another_process) {
  lease held = alice.open<mutex>("job").acquire();
  const std::string token = held.token();
  EXPECT_EQ(held.detach(), token);
  EXPECT_FALSE(held.valid());
  EXPECT_EQ(held.release(), release_result::lost);
  auto rival = bob.open<mutex>("job");
  EXPECT_FALSE(is_free(rival));

  process heir = start_worker({.part = role::adopt, .url = place.url(), .token = token});
  EXPECT_EQ(heir.wait(), 0) << heir.errors();
  EXPECT_EQ(heir.output(), "released\n");
  EXPECT_TRUE(is_free(rival));
  EXPECT_FALSE(rival.adopt(token));
}

TEST_P(mutex_rules, renewal_stops_at_detach_and_starts_at_adopt) {
  auto lock = bob.open<mutex>("kept", {.ttl = short_ttl});
  const std::string kept = alice.open<mutex>("kept", {.ttl = short_ttl}).acquire().detach();
  const std::string left = alice.open<mutex>("left", {.ttl = short_ttl}).acquire().detach();
  EXPECT_FALSE(lock.adopt(left));
  const lease adopted = or_empty(lock.adopt(kept));
  EXPECT_EQ(adopted.token(), kept);
  EXPECT_TRUE(place.loses_key("left"));
  EXPECT_TRUE(renews(bob));
  EXPECT_TRUE(adopted.verify());
}

TEST_P(mutex_rules, a_lost_hold_cannot_be_detached) {
  lease held = alice.open<mutex>("job").acquire();
  place.delete_key("job");
  ASSERT_FALSE(held.verify());
  EXPECT_TRUE(fails_with(errc::lease_lost, [&] { return held.detach(); }));
}

TEST_P(mutex_rules, locking_twice_on_one_thread_is_refused) {
  auto lock = alice.open<mutex>("job");
  auto twin = alice.open<mutex>("job");
  lock.lock();
  EXPECT_FALSE(lock.try_lock());
  EXPECT_TRUE(fails_with(errc::would_deadlock, [&] { lock.lock(); }, "recursive_mutex"));
  EXPECT_TRUE(fails_with(errc::would_deadlock, [&] { twin.lock(); }));
  EXPECT_TRUE(lock.held_by_this_thread());
  lock.unlock();
  EXPECT_TRUE(is_free(twin));
}

}  // namespace
}  // namespace redlatch::test
