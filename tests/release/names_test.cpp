// Uses every public header and name of version 0.1, as its users may. Never change a line here to
// fit new code: their programs would need the same change.

#include <gtest/gtest.h>
#include <poll.h>

#include <initializer_list>
#include <type_traits>

#include <redlatch/basic_client.hpp>
#include <redlatch/client.hpp>
#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/core.hpp>
#include <redlatch/election.hpp>
#include <redlatch/error.hpp>
#include <redlatch/event.hpp>
#include <redlatch/fair_mutex.hpp>
#include <redlatch/hiredis/connection.hpp>
#include <redlatch/inspection.hpp>
#include <redlatch/lease.hpp>
#include <redlatch/lockable.hpp>
#include <redlatch/locks.hpp>
#include <redlatch/multi_mutex.hpp>
#include <redlatch/mutex.hpp>
#include <redlatch/options.hpp>
#include <redlatch/prometheus.hpp>
#include <redlatch/recursive_mutex.hpp>
#include <redlatch/redisson_mutex.hpp>
#include <redlatch/redlatch.hpp>
#include <redlatch/scoped_lock.hpp>
#include <redlatch/semaphore.hpp>
#include <redlatch/shared_mutex.hpp>
#include <redlatch/statistics.hpp>
#include <redlatch/striped_mutex.hpp>

#include "release/released_values.hpp"
#include "support/deployment.hpp"

namespace redlatch::test {
namespace {

using namespace std::chrono_literals;

/// A user's polled connection, with every optional member.
struct wrapped_connection {
  hiredis_connection inner;

  static std::vector<wrapped_connection> open(std::string_view url, client_options& options) {
    std::vector<wrapped_connection> all;
    for (auto& each : hiredis_connection::open(url, options)) {
      all.push_back({std::move(each)});
    }
    return all;
  }
  [[nodiscard]] std::string address() const { return inner.address(); }
  void submit(request& batch) { inner.submit(batch); }
  void prepare(poll_set& polls) { inner.prepare(polls); }
  void advance(const poll_set& polls, progress& results) { inner.advance(polls, results); }
  void subscribe(const std::string& channel, int slot) { inner.subscribe(channel, slot); }
  void unsubscribe(const std::string& channel) { inner.unsubscribe(channel); }
  [[nodiscard]] bool sharded() const { return inner.sharded(); }
  [[nodiscard]] std::vector<int> shards() const { return inner.shards(); }
};

/// A user's blocking connection, to a server that is down.
struct dead_connection {
  static std::vector<reply> run(std::span<const command> commands, clock::time_point /*deadline*/) {
    return std::vector<reply>(commands.size());
  }
};

static_assert(polled_connection<wrapped_connection> && subscribing_connection<wrapped_connection> &&
              sharded_connection<wrapped_connection> && connection<wrapped_connection>);
static_assert(blocking_connection<dead_connection> && connection<dead_connection>);
static_assert(std::is_same_v<client, basic_client<hiredis_connection>>);
static_assert(std::is_same_v<mutex, basic_mutex<hiredis_connection>>);
static_assert(std::is_same_v<recursive_mutex, basic_recursive_mutex<hiredis_connection>>);
static_assert(std::is_same_v<fair_mutex, basic_fair_mutex<hiredis_connection>>);
static_assert(std::is_same_v<multi_mutex, basic_multi_mutex<hiredis_connection>>);
static_assert(std::is_same_v<redisson_mutex, basic_redisson_mutex<hiredis_connection>>);
static_assert(std::is_same_v<shared_mutex, basic_shared_mutex<hiredis_connection>>);
static_assert(std::is_same_v<semaphore, basic_semaphore<hiredis_connection>>);
static_assert(std::is_same_v<striped_mutex, basic_striped_mutex<hiredis_connection>>);
static_assert(std::is_same_v<election, basic_election<hiredis_connection>>);

void use_leasable(leasable& lock) {
  EXPECT_FALSE(lock.name().empty());
  EXPECT_EQ(lock.acquire().release(), release_result::released);
  const std::stop_source stop;
  const auto holds = [](const std::optional<lease>& held) { return held && held->valid(); };
  EXPECT_TRUE(holds(lock.acquire(stop.get_token())));
  EXPECT_TRUE(holds(lock.try_acquire()));
  EXPECT_TRUE(holds(lock.try_acquire_for(5s)));
  EXPECT_TRUE(holds(lock.try_acquire_for(5.5s, {})));
}

void use_lockable(lockable& lock) {
  use_leasable(lock);
  lock.lock();
  EXPECT_TRUE(lock.held_by_this_thread());
  static_assert(noexcept(lock.unlock()));
  lock.unlock();
  EXPECT_TRUE(lock.try_lock());
  lock.unlock();
  EXPECT_TRUE(lock.try_lock_for(5s));
  lock.unlock();
  EXPECT_TRUE(lock.try_lock_until(std::chrono::system_clock::now() + 5s));
  lock.unlock();
}

struct released_names : testing::Test {
  server redis;
  const client owner{redis.url(), client_options{.owner = "me"}};
};

TEST_F(released_names, every_kind) {
  const auto use = [](auto lock) {
    auto moved = std::move(lock);
    use_lockable(moved);
  };
  use(mutex{owner, "a"});
  use(recursive_mutex{owner, "b", {}});
  use(fair_mutex{owner, "c", {.ttl = 10s}});
  use(multi_mutex{owner, {"d", "e"}});
  use(multi_mutex{owner, std::vector<std::string>{"d", "e"}, lock_options{}});
  use(redisson_mutex{owner, "f"});
  use(shared_mutex{owner, "g"});
  semaphore permits{owner, "h", 2, {}};
  use_leasable(permits);

  striped_mutex stripes{owner, "i", 4, {}};
  EXPECT_EQ(stripes.size(), 4U);
  EXPECT_EQ(&stripes.for_key(7), &stripes.stripe(stripes.index_of("7")));
  use_lockable(stripes.for_key("key"));
  const std::optional<stripe_lease> any = stripes.try_acquire_any();
  EXPECT_TRUE(any && any->index < 4 && any->lease.valid());
}

TEST_F(released_names, the_shared_side) {
  shared_mutex lock{owner, "a"};
  lock.lock_shared();
  EXPECT_TRUE(lock.held_shared_by_this_thread());
  lock.unlock_shared();
  EXPECT_TRUE(lock.try_lock_shared());
  lock.unlock_shared();
  EXPECT_TRUE(lock.try_lock_shared_for(5s));
  lock.unlock_shared();
  EXPECT_TRUE(lock.try_lock_shared_until(clock::now() + 5s));
  lock.unlock_shared();
  EXPECT_TRUE(lock.acquire_shared().valid());
  EXPECT_TRUE(lock.acquire_shared(std::stop_token{}).has_value());
  EXPECT_TRUE(lock.try_acquire_shared().has_value());
  EXPECT_TRUE(lock.try_acquire_shared_for(5s).has_value());
  EXPECT_TRUE(lock.try_acquire_shared_for(5s, {}).has_value());
  const lease reading = lock.downgrade(lock.acquire());
  EXPECT_EQ(owner.inspect("a").kind, lock_kind::read);
}

TEST_F(released_names, leases_and_guards) {
  mutex first{owner, "a"};
  mutex second{owner, "b"};
  lease held;
  held = first.acquire();
  const clock::duration left = held.remaining();
  EXPECT_TRUE(left > 0s && held.verify() && held.extend(1min) && held.fence() > 0);
  EXPECT_FALSE(held.stop_token().stop_requested());
  const std::string token = held.token();
  EXPECT_EQ(held.detach(), token);
  EXPECT_TRUE(first.adopt(token).has_value());

  EXPECT_GT(scoped_lock{first}.fence(), 0U);
  EXPECT_TRUE((scoped_lock{first, 5s}.valid()));
  EXPECT_TRUE((scoped_lock{5s, first}.valid()));
  EXPECT_TRUE((scoped_lock{first, second}.valid()));
  {
    const scoped_lock both{5s, first, second};
    EXPECT_FALSE(both.stop_token().stop_requested());
  }
  EXPECT_EQ(with_lock(first, 5s, [] { return 7; }), 7);
  EXPECT_TRUE(with_lock(first, 5s, [](scoped_lock& guard) { return guard.valid(); }));
}

TEST_F(released_names, elections_and_inspection) {
  election office{owner, "office", {}};
  int terms = 0;
  const auto lead = [&](const std::stop_token& /*over*/, std::uint64_t fence) {
    terms += fence > 0 && office.leader() == "me" ? 1 : 0;
  };
  office.run(lead);
  office.run(lead, std::stop_token{});
  EXPECT_EQ(terms, 2);

  const lease held = mutex{owner, "a"}.acquire();
  const lock_info info = owner.inspect("a");
  EXPECT_EQ(info.owners.at(0).token, held.token());
  EXPECT_EQ(owner.list().size(), 1U);
  EXPECT_EQ(owner.list("b").size(), 0U);
  EXPECT_EQ(owner.sweep("a"), std::vector<std::string>{});
  EXPECT_EQ(owner.sweep("a", sweep_mode::remove), std::vector<std::string>{});
  EXPECT_TRUE(owner.force_unlock("a"));
  const statistics stats = client{owner}.stats();
  EXPECT_EQ(stats.successes, 3U);
  EXPECT_NE(to_prometheus(stats).find("redlatch_successes_total"), std::string::npos);
}

TEST_F(released_names, connections_of_a_user) {
  const auto can_lock = []<class Connection>(const basic_client<Connection>& any) {
    return basic_mutex<Connection>{any, "a"}.try_acquire().has_value();
  };
  EXPECT_TRUE(can_lock(basic_client{hiredis_connection{redis.url()}}));
  EXPECT_TRUE(can_lock(basic_client{hiredis_connection{redis.url(), {}}, client_options{}}));
  EXPECT_TRUE(can_lock(basic_client<wrapped_connection>{redis.url()}));
  try {
    can_lock(basic_client{dead_connection{}});
    ADD_FAILURE() << "it locked with no server";
  } catch (const error& thrown) {
    EXPECT_TRUE(thrown.code() == errc::unavailable);
    EXPECT_EQ(thrown.code(), make_error_code(errc::unavailable));
    EXPECT_EQ(thrown.code().category(), error_category());
  }

  deployment nodes{{.shape = topology::redlock}};
  std::vector<std::string> urls;
  for (const server& each : nodes.servers()) {
    urls.push_back(each.url());
  }
  client_options options{.restart_guard = false};
  EXPECT_TRUE(can_lock(quorum(urls, options)));
  EXPECT_TRUE(can_lock(quorum({urls[0], urls[1], urls[2]}, options)));
  EXPECT_TRUE(can_lock(quorum(wrapped_connection::open(nodes.url(), options), options)));
}

TEST(released_values, helpers_of_connections_and_statistics) {
  poll_set polls;
  polls.watch(7, POLLIN);
  polls.descriptors.at(0).revents = POLLIN;
  polls.wake_by(clock::time_point{1s});
  EXPECT_EQ(polls.ready(7), POLLIN);
  EXPECT_EQ(polls.wake_at, clock::time_point{1s});
  EXPECT_FALSE(reply{}.answered());

  histogram times;
  times.add(1ms);
  EXPECT_EQ(times.buckets.at(2), 1U);
  EXPECT_EQ(times.count, 1U);
  EXPECT_EQ(times.sum, std::chrono::duration<double>{1ms});
}

TEST(released_values, fields_keep_their_order_and_defaults) {
  EXPECT_EQ(released::all_client_options().longest_ttl, 1min);
  EXPECT_EQ(released::all_lock_options().group, "group");
  const client_options defaults;
  EXPECT_TRUE(defaults.connect_timeout == 2s && defaults.io_timeout == 2s &&
              defaults.outage_timeout == 30s && defaults.min_replicas == 0 && defaults.scripting &&
              defaults.restart_guard && defaults.tls.verify && !defaults.long_hold);
  const lock_options lock;
  EXPECT_TRUE(lock.ttl == 30s && lock.auto_renew && !lock.max_hold && lock.min_hold == 0s &&
              !lock.fenced && lock.retry.min_delay == 2ms && lock.retry.max_delay == 100ms);
}

}  // namespace
}  // namespace redlatch::test
