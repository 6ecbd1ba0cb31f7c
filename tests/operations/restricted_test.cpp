// Servers that allow little: no scripts, or a narrow ACL.

#include <future>
#include <sstream>

#include <redlatch/detail/store/keys.hpp>

#include "clients.hpp"
#include "support/deployment.hpp"
#include "support/proxy.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* no_scripts = "user default on nopass ~* &* +@all -@scripting";

class without_scripts : public testing::TestWithParam<deployment_options> {};

TEST_P(without_scripts, mutexes_exclude_renew_and_release) {
  deployment_options options = GetParam();
  options.config = {no_scripts};
  deployment servers{options};
  const client own = connect(servers.url("scripting=false"), {.min_replicas = options.replicas});
  mutex lock{own, "a", {.ttl = 3s}};
  recursive_mutex again{own, "a"};
  {
    const lease held = lock.acquire();
    EXPECT_FALSE(again.try_lock());
    ASSERT_TRUE(eventually([&] { return own.stats().renewals > 0; }));
    EXPECT_TRUE(held.extend(1min) && held.verify());
    // Over Redlock a call returns once a majority has answered, so any one node may lag.
    const std::vector<answer> times = servers.call_on("a", {"PTTL", "a"});
    const auto is_extended = [](const answer& left) { return left.integer > 30'000; };
    EXPECT_GT(std::ranges::count_if(times, is_extended), std::ssize(times) / 2);
  }
  int counter = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& each : threads) {
    each = std::jthread{[&] {
      for (int turn = 0; turn < 25; ++turn) {
        const std::scoped_lock outer{again};
        const std::scoped_lock inner{again};
        ++counter;
      }
    }};
  }
  threads.clear();
  EXPECT_EQ(counter, 100);
  EXPECT_EQ(own.stats().lost_leases, 0U);
  EXPECT_TRUE(eventually([&] { return servers.keys().empty(); }));
}

std::string deployment_name(const testing::TestParamInfo<deployment_options>& given) {
  return std::array{"single", "replicated", "cluster", "redlock"}.at(given.index);
}

INSTANTIATE_TEST_SUITE_P(on, without_scripts,
                         testing::Values(deployment_options{}, deployment_options{.replicas = 1},
                                         deployment_options{.shape = topology::cluster},
                                         deployment_options{.shape = topology::redlock}),
                         deployment_name);

class restricted : public testing::Test {
 protected:
  server redis{{.config = {no_scripts}}};
};

TEST_F(restricted, a_release_spares_a_holder_who_came_between_its_read_and_its_write) {
  proxy wire{redis.port()};
  lease held = mutex{connect(wire.url("scripting=false&io_timeout=20s")), "a"}.acquire();
  wire.delay_replies(1h);
  auto result = std::async(std::launch::async, [&] { return held.release(); });
  ASSERT_TRUE(eventually([&] { return redis.calls("pttl") == 1; }));
  redis.call({"SET", "a", "next"});
  wire.heal();
  EXPECT_EQ(result.get(), release_result::lost);
  EXPECT_EQ(redis.call({"GET", "a"}).text, "next");
}

TEST_F(restricted, a_cut_in_the_middle_of_a_transaction_starts_it_over) {
  proxy wire{redis.port()};
  mutex lock{connect(wire.url("scripting=false")), "a"};
  wire.cut_after("NX");
  lease held = lock.acquire();
  wire.cut_before("MULTI");
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_FALSE(wire.armed());
  EXPECT_THAT(redis.keys(), IsEmpty());
}

TEST_F(restricted, a_demoted_master_cannot_verify_a_hold) {
  const lease held = mutex{connect(redis.url("scripting=false")), "a"}.acquire();
  server absent;
  absent.freeze();
  redis.call({"REPLICAOF", "127.0.0.1", std::to_string(absent.port())});
  EXPECT_EQ(code_of([&] { return held.verify(); }), errc::unavailable);
}

TEST_F(restricted, what_needs_scripts_says_so) {
  const client own = connect(redis.url("scripting=false"));
  EXPECT_EQ(code_of([&] { return fair_mutex{own, "a"}; }), errc::unsupported);
  EXPECT_EQ(code_of([&] { return shared_mutex{own, "a"}; }), errc::unsupported);
  EXPECT_EQ(code_of([&] { return semaphore{own, "a", 2}; }), errc::unsupported);
  EXPECT_EQ(code_of([&] { return multi_mutex{own, {"a", "b"}}; }), errc::unsupported);
  EXPECT_EQ(code_of([&] { return redisson_mutex{own, "a"}; }), errc::unsupported);
  EXPECT_EQ(code_of([&] { return election{own, "a"}; }), errc::unsupported);
  EXPECT_EQ(code_of([&] { return own.inspect("a"); }), errc::unsupported);
  EXPECT_EQ(code_of([&] { return mutex{own, "a"}.acquire().fence(); }), errc::unsupported);
  redis.call({"LPUSH", "list", "x"});
  EXPECT_EQ(code_of([&] { return mutex{own, "list"}.try_lock(); }), errc::wrong_type);
}

TEST_F(restricted, a_client_that_wants_scripts_is_told_the_remedy) {
  try {
    fair_mutex{connect(redis.url()), "a"}.lock();
    ADD_FAILURE();
  } catch (const error& thrown) {
    EXPECT_EQ(thrown.code(), errc::permission);
    EXPECT_THAT(thrown.what(), HasSubstr("scripting=false"));
  }
}

// Makes a lock go through contention, hand-over, renewal and an abandoned wait.
void contend(leasable& lock, const server& redis) {
  lease held = lock.acquire();
  EXPECT_FALSE(lock.try_acquire());
  EXPECT_FALSE(once_answered([&] { return lock.try_acquire_for(300ms); }));
  auto waiter = std::async(std::launch::async, [&] { return lock.acquire().extend(1min); });
  const std::string queue = detail::companion("locks:" + std::string{lock.name()}, "queue");
  EXPECT_TRUE(eventually([&] { return !redis.keys(queue).empty(); }));
  EXPECT_TRUE(held.verify());
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_TRUE(waiter.get());
}

// Makes the user that an ACL line describes, and returns the line's words.
words add_user(const std::string& line, const server& redis) {
  std::istringstream text{line};
  words rule{std::istream_iterator<std::string>{text}, {}};
  redis.call(rule);
  return rule;
}

void expect_all_used_and_nothing_denied(const words& rule, const server& redis) {
  EXPECT_THAT(redis.call({"ACL", "LOG"}).elements, IsEmpty());
  for (const std::string& word : rule) {
    EXPECT_TRUE(!word.starts_with('+') || redis.calls(word.substr(1)) > 0) << word;
  }
}

void use_every_kind(const server& redis) {
  const client own = connect("redis://locker:secret@" + redis.address(), {.key_prefix = "locks:"});

  mutex plain{own, "mutex"};
  shared_mutex shared{own, "shared"};
  semaphore permits{own, "permits", 1};
  multi_mutex multi{own, {"a", "b"}};
  for (leasable* each : std::array<leasable*, 4>{&plain, &shared, &permits, &multi}) {
    contend(*each, redis);
  }
  EXPECT_GT(plain.acquire().fence(), 0U);
  EXPECT_TRUE(shared.downgrade(shared.acquire()).verify());
  // The 32nd record makes the script look for clients that have left.
  for (int index = 0; index < 31; ++index) {
    redis.call({"HSET", detail::companion("locks:mutex", "waiters"), std::to_string(index), ""});
  }
  const lease held = plain.acquire();
  EXPECT_FALSE(once_answered([&] { return plain.try_acquire_for(300ms); }));
  EXPECT_TRUE(eventually([&] { return redis.calls("unsubscribe") > 0; }));
}

TEST(smallest_acl, of_the_first_release_is_still_enough) {
  const server redis;
  add_user(
      "ACL SETUSER locker on >secret ~locks:* resetchannels &locks:* -@all "
      "+set +eval +evalsha +subscribe +unsubscribe +publish "
      "+get +del +exists +type +time +pttl +pexpire +pexpireat "
      "+zadd +zrem +zrange +zrangebyscore +zremrangebyscore +zscore +zrank +zcard +zcount "
      "+hset +hget +hdel +hlen +hkeys",
      redis);
  use_every_kind(redis);
  // Only the look at the eviction policy is denied.
  EXPECT_THAT(redis.call({"ACL", "LOG"}).elements, testing::SizeIs(1));
}

TEST(smallest_acl, is_enough_for_every_kind_and_all_of_it_is_used) {
  const server redis;
  const words rule = add_user(documented("operations.md", "acl"), redis);
  use_every_kind(redis);
  expect_all_used_and_nothing_denied(rule, redis);
}

TEST(smallest_acl, without_scripts_is_enough_for_the_jobs_and_all_of_it_is_used) {
  const server redis;
  const words rule = add_user(documented("operations.md", "acl-no-scripts"), redis);
  const client own = connect("redis://locker:secret@" + redis.address(),
                             {.key_prefix = "locks:", .scripting = false});
  mutex lock{own, "mutex"};
  lease held = lock.acquire();
  EXPECT_FALSE(once_answered([&] { return lock.try_acquire_for(300ms); }));
  EXPECT_TRUE(held.extend(1min));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_EQ(once(own, "pay").run("order", patience, [] { return "paid"; }), "paid");
  std::stop_source ticked;
  periodic{own, "report", 24h}.run([&](const tick&) { ticked.request_stop(); }, ticked.get_token());
  expect_all_used_and_nothing_denied(rule, redis);
}

}  // namespace
}  // namespace redlatch::test
