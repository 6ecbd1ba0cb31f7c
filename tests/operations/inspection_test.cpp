// inspect, list, force_unlock and sweep, for every kind on every deployment.

#include <future>
#include <map>

#include "clients.hpp"
#include "support/deployment.hpp"

namespace redlatch::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

deployment& shared_deployment(topology shape) {
  static std::map<topology, deployment> started;
  const auto [found, added] = started.try_emplace(shape, deployment_options{.shape = shape});
  if (added && shape == topology::redlock) {
    found->second.servers().back().kill();
  }
  return found->second;
}

class inspection : public testing::TestWithParam<topology> {
 protected:
  // `take` gives an empty lease if the lock stays busy.
  struct sample {
    lock_kind kind;
    std::function<lease(std::chrono::seconds)> take;
  };

  template <class Lock, class... More>
  sample of(lock_kind kind, const std::string& name, More... more) {
    return {kind, [this, name, more...](std::chrono::seconds wait) {
              return Lock{own, name, more..., {.ttl = 3s}}.try_acquire_for(wait).value_or(lease{});
            }};
  }

  std::map<std::string, sample> samples() {
    return {{"k:mutex", of<mutex>(lock_kind::mutex, "k:mutex")},
            {"k:permit", of<semaphore>(lock_kind::semaphore, "k:permit", 1)},
            {"k:redisson", of<redisson_mutex>(lock_kind::redisson, "k:redisson")},
            {"k:write{}", of<shared_mutex>(lock_kind::write, "k:write{}")}};
  }

  void on_key(const std::string& verb, const std::string& name, words rest = {}) {
    rest.insert(rest.begin(), {verb, prefix + name});
    servers.call_on(prefix + name, rest);
  }

  bool exists(const std::string& name) {
    return servers.master_of(prefix + name).call({"EXISTS", prefix + name}).integer == 1;
  }

  deployment& servers = shared_deployment(GetParam());
  std::string prefix =
      std::string{testing::UnitTest::GetInstance()->current_test_info()->name()} + "*:";
  client own =
      connect(servers.url("restart_guard=false"), {.key_prefix = prefix, .owner = "tester"});
};

TEST_P(inspection, shows_kind_owner_and_time_left) {
  for (const auto& [name, each] : samples()) {
    EXPECT_EQ(own.inspect(name).kind, lock_kind::none) << name;
    const lease held = each.take(5s);
    const lock_info info = own.inspect(name);
    EXPECT_EQ(info.name, name);
    EXPECT_EQ(info.kind, each.kind) << name;
    EXPECT_EQ(info.permits, each.kind == lock_kind::semaphore ? 1U : 0U);
    ASSERT_EQ(info.owners.size(), 1U) << name;
    EXPECT_EQ(info.owners[0].token, held.token());
    EXPECT_EQ(info.owners[0].owner, each.kind == lock_kind::redisson ? "" : "tester");
    EXPECT_GT(info.time_left.value_or(0ms), 0ms);
    EXPECT_LE(info.owners[0].time_left.value_or(1h), 3s);
  }
}

TEST_P(inspection, shows_every_reader_and_the_waiters) {
  shared_mutex lock{own, "cache"};
  const lease first = lock.acquire_shared();
  const lease second = lock.acquire_shared();
  const std::jthread writer{[&](const std::stop_token& stop) { EXPECT_FALSE(lock.acquire(stop)); }};
  EXPECT_TRUE(eventually([&] { return own.inspect("cache").waiters == 1; }));
  EXPECT_EQ(own.inspect("cache").kind, lock_kind::read);
  EXPECT_EQ(own.inspect("cache").owners.size(), 2U);
}

TEST_P(inspection, lists_only_locks_under_the_prefix) {
  std::vector<lease> held;
  std::vector<std::string> expected;
  for (const auto& [name, each] : samples()) {
    held.push_back(each.take(5s));
    expected.push_back(name);
  }
  EXPECT_GT(held.front().fence(), 0U);
  for (int index = 1000; index < 1600; ++index) {
    expected.push_back("k:z" + std::to_string(index));
    held.push_back(mutex{own, expected.back()}.acquire());
  }
  held.push_back(mutex{own, "elsewhere"}.acquire());
  on_key("SET", "k:data", {"value"});
  on_key("ZADD", "k:scores", {"1", "one"});

  std::vector<std::string> names;
  std::ranges::transform(own.list("k:"), std::back_inserter(names), &lock_info::name);
  EXPECT_EQ(names, expected);
  EXPECT_EQ(own.list().size(), expected.size() + 1);
  EXPECT_THAT(own.list("?:"), IsEmpty());
}

TEST_P(inspection, force_unlock_wakes_the_waiter_and_the_holder_learns) {
  for (const auto& entry : samples()) {
    const sample& each = entry.second;
    EXPECT_FALSE(own.force_unlock(entry.first));
    lease first = each.take(5s);
    const std::stop_token lost = first.stop_token();
    auto waiter = std::async(std::launch::async, each.take, 20s);
    ASSERT_TRUE(each.kind == lock_kind::redisson ||
                eventually([&] { return own.inspect(entry.first).waiters == 1; }));

    EXPECT_TRUE(own.force_unlock(entry.first));
    const lease second = waiter.get();
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); })) << entry.first;
    EXPECT_EQ(first.release(), release_result::lost);
    EXPECT_TRUE(second.verify()) << entry.first;
  }
}

TEST_P(inspection, data_is_never_taken_for_a_lock) {
  on_key("SET", "k:text", {"value"});
  on_key("HSET", "k:hash", {"field", "1"});
  on_key("ZADD", "k:scores", {"-inf", "redlatch:other"});
  on_key("RPUSH", "k:list", {"x"});
  EXPECT_THAT(own.sweep("k:", sweep_mode::remove), IsEmpty());
  for (const std::string name : {"k:text", "k:hash", "k:scores", "k:list"}) {
    EXPECT_EQ(code_of([&] { return own.force_unlock(name); }), errc::wrong_type) << name;
    EXPECT_TRUE(exists(name)) << name;
  }
  EXPECT_EQ(code_of([&] { return own.inspect("k:list"); }), errc::wrong_type);
  EXPECT_EQ(own.inspect("k:text").kind, lock_kind::foreign);
  EXPECT_EQ(own.inspect("k:text").owners.at(0).token, "");
}

TEST_P(inspection, sweep_finds_locks_with_no_expiry_and_acts_only_when_asked) {
  const lease healthy = mutex{own, "k:healthy"}.acquire();
  const lease text = mutex{own, "k:a", {.auto_renew = false}}.acquire();
  const lease set = semaphore{own, "k:b", 2, {.auto_renew = false}}.acquire();
  const lease hash = redisson_mutex{own, "k:c", {.auto_renew = false}}.acquire();
  const lease outside = mutex{own, "other", {.auto_renew = false}}.acquire();
  for (const char* name : {"k:a", "k:b", "k:c", "other"}) {
    on_key("PERSIST", name);
  }
  EXPECT_EQ(code_of([&] { return own.sweep(""); }), errc::invalid_argument);
  EXPECT_THAT(own.sweep("k:"), ElementsAre("k:a", "k:b", "k:c"));
  EXPECT_FALSE(own.inspect("k:a").time_left);
  EXPECT_TRUE(exists("k:a"));

  EXPECT_THAT(own.sweep("k:", sweep_mode::remove), ElementsAre("k:a", "k:b", "k:c"));
  EXPECT_FALSE(text.verify() || set.verify() || hash.verify());
  EXPECT_TRUE(healthy.verify() && outside.verify());
}

std::string shape_name(const testing::TestParamInfo<topology>& shape) {
  return std::array{"single", "sentinel", "cluster", "redlock"}.at(
      static_cast<std::size_t>(shape.param));
}

INSTANTIATE_TEST_SUITE_P(on, inspection,
                         testing::Values(topology::single, topology::sentinel, topology::cluster,
                                         topology::redlock),
                         shape_name);

}  // namespace
}  // namespace redlatch::test
