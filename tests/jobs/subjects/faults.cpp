// Guarded commands through lost replies, server limits, failover and resharding.

#include <algorithm>
#include <atomic>
#include <future>

#include "jobs/fixture.hpp"
#include "support/command_proxy.hpp"
#include "support/proxy.hpp"

namespace redlatch::test {
namespace {

// The parameter is `client_options::scripting`.
struct with_faults : testing::TestWithParam<bool> {
  [[nodiscard]] static client connect(const std::string& url, client_options options = {}) {
    options.scripting = GetParam();
    return client{url, options};
  }
};

INSTANTIATE_TEST_SUITE_P(, with_faults, testing::Bool(),
                         [](const auto& each) { return each.param ? "scripts" : "transactions"; });

TEST_P(with_faults, commands_whose_reply_is_lost_run_once) {
  const server redis;
  proxy link{redis.port()};
  mutex stock{connect(link.url(), {.io_timeout = 1s}), "stock"};
  lease held = stock.acquire();
  held.execute({{"SET", "sold", "0"}});
  const auto expect_count = [&](auto sell, const std::string& count) {
    if (GetParam()) {
      EXPECT_THAT(shown(sell()), ElementsAre(count));
    } else {
      EXPECT_TRUE(fails_with(errc::outcome_unknown, sell, "ran, but their replies were lost"));
    }
    EXPECT_FALSE(link.armed());
    EXPECT_EQ(redis.call({"GET", "sold"}).text, count);
  };
  link.cut_after("INCR");
  expect_count([&] { return held.execute({{"INCR", "sold"}}); }, "1");
  link.drop_reply_to("INCR");
  expect_count([&] { return held.execute({{"INCR", "sold"}}); }, "2");
  link.cut_before("INCR");
  EXPECT_THAT(shown(held.execute({{"INCR", "sold"}})), ElementsAre("3"));
  link.cut_after("STRLEN");
  EXPECT_THAT(shown(held.execute({{"STRLEN", "sold"}})), ElementsAre("1"));
  link.cut_after("INCR");
  expect_count([&] { return held.commit({{"INCR", "sold"}}); }, "4");
  EXPECT_EQ(redis.call({"EXISTS", "stock"}).integer, 0);
}

TEST_P(with_faults, a_full_or_demoted_server_runs_no_command) {
  const server redis;
  const lease held = mutex{connect(redis.url(), {.io_timeout = 500ms}), "stock"}.acquire();
  redis.call({"SET", "kept", "1"});
  const auto write = [&] { return held.execute({{"DEL", "kept"}, {"SET", "new", "1"}}); };
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_TRUE(fails_with(errc::out_of_memory, write));
  redis.call({"CONFIG", "SET", "maxmemory", "0"});
  const server silent;
  silent.call({"ACL", "SETUSER", "default", "-psync", "-sync"});
  redis.call({"REPLICAOF", "127.0.0.1", std::to_string(silent.port())});
  // The connection is dropped at a demotion, so its last request counts as unanswered.
  EXPECT_TRUE(fails_with(errc::outcome_unknown, write));
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return held.execute({{"GET", "kept"}}); }));
  EXPECT_THAT(redis.keys(), ElementsAre("kept", "stock"));
}

TEST_P(with_faults, nothing_runs_outside_a_transaction_or_script_that_is_denied) {
  const server redis;
  const lease held = mutex{connect(redis.url()), "stock"}.acquire();
  redis.call({"ACL", "SETUSER", "default", "-multi", "-eval", "-evalsha"});
  EXPECT_TRUE(fails_with(errc::permission, [&] { return held.execute({{"INCR", "sold"}}); }));
  EXPECT_THAT(redis.keys(), ElementsAre("stock"));
}

TEST_P(with_faults, what_no_replica_has_is_not_reported_as_done) {
  deployment nodes{{.replicas = 1}};
  const client alice = connect(nodes.url(), {.io_timeout = 700ms, .min_replicas = 1});
  const once pay{alice, "pay"};
  claim mine = pay.begin("k", patience);
  nodes.servers().back().freeze();
  EXPECT_TRUE(fails_with(errc::outcome_unknown, [&] { return mine.finish("r", {{"INCR", "n"}}); }));
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return pay.begin("k", 0s); }));
  nodes.servers().back().thaw();
  EXPECT_EQ(pay.begin("k", patience).result(), "r");
  EXPECT_EQ(nodes.master_of().call({"GET", "n"}).text, "1");
}

TEST_P(with_faults, repeats_of_a_finished_key_do_not_compete_for_its_lock) {
  const deployment nodes{{.replicas = 1}};
  const client alice = connect(nodes.url(), {.io_timeout = patience, .min_replicas = 1});
  const once pay{alice, "pay"};
  pay.run("k", patience, [] { return "r"; });
  const lease other = mutex{alice, "pay#once:k"}.acquire();
  EXPECT_EQ(pay.begin("k", 0s).result(), "r");
}

TEST_P(with_faults, a_late_renewal_of_a_record_does_not_shorten_the_result_of_the_next_runner) {
  const server redis;
  std::atomic<bool> watching = false;
  std::promise<words> renewal;
  const command_proxy link{[&](const words& line, command_proxy::session& session) {
    const auto is_record = [](const auto& word) { return word.find(":record:") != word.npos; };
    if (std::ranges::any_of(line, is_record) && watching.exchange(false)) {
      renewal.set_value(line);
    }
    return session.forward(redis.port(), line);
  }};
  claim slow =
      once{connect("redis://" + link.address()), "pay", {.remember = 1min}}.begin("k", patience);
  watching = true;
  ASSERT_TRUE(slow.lease().extend(10min));
  const words late = renewal.get_future().get();
  slow = {};
  once{connect(redis.url()), "pay", {.remember = 24h}}.run("k", patience, [] {});
  static_cast<void>(redis.try_call(late));
  EXPECT_GT(redis.call({"TTL", redis.keys("*:record:*").at(0)}).integer, 23 * 3600);
}

TEST_P(with_faults, a_tick_that_is_done_is_recorded_after_an_outage_under_its_own_hold) {
  const server redis;
  proxy link{redis.port()};
  const client alice = connect(link.url(), {.io_timeout = 100ms});
  std::atomic<bool> worked = false;
  const std::jthread runner{[&](const std::stop_token& stop) {
    const auto work = [&](const tick&) {
      link.refuse();
      worked = true;
    };
    periodic{alice, "report", 24h * 365, {.lock = {.ttl = 1h}}}.run(work, stop);
  }};
  ASSERT_TRUE(eventually([&] { return worked.load(); }));
  auto next = started(mutex{connect(redis.url()), "report"}.async_acquire());
  EXPECT_TRUE(still_waits(next, 500ms)) << "that is longer than one guarded call";
  link.heal();
  const lease held = next.get();
  const std::string record = redis.keys("*:record:*").at(0);
  EXPECT_EQ(redis.call({"HGET", record, "finished"}).text,
            redis.call({"HGET", record, "due"}).text);
}

TEST_P(with_faults, a_lost_reply_does_not_use_up_the_attempt_of_a_tick) {
  const server redis;
  proxy link{redis.port()};
  link.cut_after("HSET");
  std::atomic<int> attempt = 0;
  const std::jthread runner{[&](const std::stop_token& stop) {
    periodic{connect(link.url()), "report", 24h * 365, {.attempts = 1}}.run(
        [&](const tick& now) { attempt = now.attempt; }, stop);
  }};
  EXPECT_TRUE(eventually([&] { return attempt == 1; }));
  EXPECT_FALSE(link.armed());
}

TEST_P(with_faults, a_moving_slot_delays_commands_and_never_splits_them) {
  deployment nodes{{.shape = topology::cluster, .failure_timeout = 30s}};
  const client alice = connect(nodes.url(), {.io_timeout = 5s});
  mutex stock{alice, "{s}stock"};
  lease held = stock.acquire();
  held.execute({{"SET", "{s}a", "1"}});
  for (const command& far : {command{"GET", "{t}a"}, command{"MSET", "{s}a", "2", "{t}a", "2"}}) {
    EXPECT_TRUE(fails_with(errc::invalid_argument, [&] { return held.commit({far}); }, "slot"));
  }
  if (GetParam()) {
    const lease apart = multi_mutex{alice, {"{s}m", "{t}m"}}.acquire();
    EXPECT_TRUE(fails_with(errc::unsupported, [&] { return apart.execute({}); }, "one slot"));
  }
  const server& target = nodes.begin_migration("{s}");
  auto commit = started(held.async_commit({{"DEL", "{s}a"}, {"INCR", "{s}a"}}));
  EXPECT_TRUE(still_waits(commit, 100ms));
  nodes.migrate_key("{s}stock", target);
  EXPECT_TRUE(still_waits(commit, 100ms));
  nodes.finish_migration("{s}", target);
  EXPECT_THAT(shown(commit.get()), ElementsAre("1", "1"));

  const once pay{alice, "{s}pay"};
  std::atomic<bool> done = false;
  std::atomic<int> paid = 0;
  auto load = in_background([&] {
    for (; !done; ++paid) {
      const std::string order = std::to_string(paid);
      pay.begin(order, patience).finish(order, {{"INCR", "{s}paid"}});
      EXPECT_EQ(pay.begin(order, patience).result(), order);
    }
  });
  for (int move = 0; move < 4; ++move) {
    EXPECT_TRUE(eventually([&, before = paid.load()] { return paid > before + 2; }));
    nodes.finish_migration("{s}", nodes.begin_migration("{s}"));
  }
  done = true;
  load.get();
  EXPECT_EQ(nodes.master_of("{s}").call({"GET", "{s}paid"}).text, std::to_string(paid));
}

TEST(once_on_a_cluster, gives_up_on_a_slot_that_migrates_for_longer_than_outage_timeout) {
  deployment nodes{{.shape = topology::cluster, .failure_timeout = 30s}};
  const once pay{client{nodes.url("io_timeout=300ms&outage_timeout=1s")}, "{s}pay"};
  pay.run("earlier", patience, [] {});
  nodes.begin_migration("{s}");
  const stopwatch watch;
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return pay.begin("k", 2 * patience); }));
  EXPECT_LT(watch.elapsed_ms(), ms(patience));
}

// The attempt is counted, but the runner learns that only after its hold has ended.
struct late_start : testing::Test {
  void lose_the_reply_for_a_ttl(const std::string& name) {
    ASSERT_TRUE(eventually([&] { return !redis.keys("*:record:*").empty(); }));
    link.refuse();
    mutex{client{redis.url()}, name}.acquire().release();
    link.heal();
  }

  server redis;
  proxy link{redis.port()};
  client alice{link.url(), {.io_timeout = patience}};
  lock_options brief{.ttl = 2s};
};

TEST_F(late_start, of_a_tick_does_not_happen_under_the_lost_hold) {
  link.drop_reply_to("$4\r\nHSET");
  std::atomic<int> attempt = 0;
  const std::jthread runner{[&](const std::stop_token& stop) {
    periodic{alice, "report", 24h * 365, {.lock = brief}}.run(
        [&](const tick& now) { attempt = attempt == 0 ? now.attempt : attempt.load(); }, stop);
  }};
  lose_the_reply_for_a_ttl("report");
  ASSERT_TRUE(eventually([&] { return attempt != 0; }));
  EXPECT_EQ(attempt, 2);
}

TEST_F(late_start, of_a_claim_does_not_happen_under_the_lost_hold) {
  lease rival = mutex{client{redis.url()}, "pay#once:k"}.acquire();
  auto begun = started(once{alice, "pay", {.lock = brief}}.async_begin("k", patience));
  ASSERT_TRUE(eventually([&] { return !redis.keys("*:queue*").empty(); }));
  link.drop_reply_to("$4\r\nHSET");
  rival.release();
  lose_the_reply_for_a_ttl("pay#once:k");
  EXPECT_TRUE(begun.get().lease().valid());
}

TEST(once_on_the_wire, a_begin_whose_own_write_has_no_known_outcome_starts_over) {
  const server redis;
  proxy link{redis.port()};
  const once pay{client{link.url("scripting=false")}, "pay"};
  link.cut_after("HSET");
  EXPECT_EQ(pay.run("k", patience, [] { return "r"; }), "r");
  EXPECT_FALSE(link.armed());
}

TEST(once_on_the_wire, a_finish_whose_replies_reach_their_limit_succeeds) {
  const server redis;
  const once pay{client{redis.url(), {.io_timeout = patience}}, "pay"};
  redis.call({"SETRANGE", "big", std::to_string((8 << 20) - 14), "x"});
  claim mine = pay.begin("k", patience);
  EXPECT_EQ(mine.finish("r", {{"GET", "big"}}).at(0).type, reply_type::string);
  EXPECT_TRUE(mine.done());
}

TEST(sentinel, a_claim_is_finished_on_the_next_master) {
  deployment nodes{{.shape = topology::sentinel, .replicas = 2}};
  const once pay{client{nodes.url("min_replicas=1&io_timeout=8s")}, "pay", {.lock = {.ttl = 1min}}};
  claim mine = pay.begin("k", patience);
  nodes.settle();
  nodes.master_of().kill();
  EXPECT_THAT(shown(mine.finish("r", {{"INCR", "paid"}})), ElementsAre("1"));
  EXPECT_EQ(pay.begin("k", patience).result(), "r");
}

TEST(once_on_the_wire, takes_two_requests_the_first_time_and_one_for_a_repeat) {
  const server redis;
  proxy link{redis.port()};
  const basic_client own{blocking_hiredis{"127.0.0.1", link.port()}};
  const basic_once pay{own, "pay"};
  const auto requests_for = [&](const char* order) {
    const long long before = link.requests();
    EXPECT_EQ(pay.run(order, patience, [&] { return order; }), order);
    return link.requests() - before;
  };
  EXPECT_EQ(requests_for("a"), 2);
  EXPECT_EQ(requests_for("a"), 1);
  EXPECT_EQ(requests_for("b"), 2);
  link.cut_after("once:c");
  EXPECT_EQ(pay.begin("c", patience).attempt(), 1);
}

}  // namespace
}  // namespace redlatch::test
