// Failures that pass, whatever words a server or a proxy has for them.

#include <filesystem>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

struct refusal {
  const char* name;
  const char* text;
  /// Only `AUTH` gets it, and the connection is then closed.
  bool at_login = false;
};

class refusals : public testing::TestWithParam<refusal> {
 protected:
  std::optional<answer> respond(const words& line, command_proxy::session& session) {
    if (!failing || (GetParam().at_login && line[0] != "AUTH" && session.servers.empty())) {
      return session.forward(redis.port(), line);
    }
    ++refused;
    session.hang_up = GetParam().at_login;
    if (session.hang_up && line[0] != "AUTH") {
      return std::nullopt;
    }
    return error_answer(GetParam().text);
  }

  void wait_for_refusals() {
    const int target = refused + 8;
    EXPECT_TRUE(eventually([&] { return refused >= target; }));
  }

  server redis{{.password = "s3cret"}};
  std::atomic<bool> failing = false;
  std::atomic<int> refused = 0;
  command_proxy service{
      [this](const words& line, auto& session) { return respond(line, session); }};
  client own{"redis://:s3cret@" + service.address()};
};

TEST_P(refusals, end_no_wait_and_drop_no_release) {
  lease theirs = mutex{client{redis.url()}, "wanted"}.acquire();
  lease ours = mutex{own, "held"}.acquire();
  mutex wanted{own, "wanted"};
  failing = true;
  EXPECT_THAT([&] { return mutex(own, "free").try_acquire(); }, fails_with(errc::unavailable, ""));
  EXPECT_THAT(message_of([&] { return mutex(own, "free").try_acquire(); }),
              Not(HasSubstr("s3cret")));
  auto waiter = wait_for(wanted);
  EXPECT_EQ(ours.release(), release_result::unconfirmed);
  wait_for_refusals();
  theirs.release();
  failing = false;
  EXPECT_TRUE(waiter.get());
  EXPECT_TRUE(eventually([&] { return redis.keys("held").empty(); }));
}

INSTANTIATE_TEST_SUITE_P(
    passing, refusals,
    testing::Values(refusal{"cannot_save", "MISCONF Redis is configured to save RDB snapshots"},
                    refusal{"envoy", "upstream failure"}, refusal{"no_host", "no upstream host"},
                    refusal{"twemproxy", "ERR Connection refused"},
                    refusal{"quota", "ERR max requests limit exceeded"},
                    refusal{"full", "ERR max concurrent connections exceeded", true},
                    refusal{"unknown_at_login", "ERR internal error for s3cret", true}),
    [](const auto& given) { return given.param.name; });

TEST(failed_save, ends_no_wait_and_drops_no_release) {
  const server redis;
  const client own{redis.url(), relaxed()};
  lease held = mutex{own, "a"}.acquire();
  // The server cannot replace a directory with its snapshot.
  std::filesystem::create_directory(redis.call({"CONFIG", "GET", "dir"}).field("dir") +
                                    "/dump.rdb");
  redis.call({"CONFIG", "SET", "save", "3600 1"});
  redis.call({"BGSAVE"});
  ASSERT_TRUE(eventually([&] { return redis.info("rdb_last_bgsave_status") == "err"; }));
  mutex lock{client{redis.url(), relaxed()}, "a"};
  auto waiter = wait_for(lock);
  EXPECT_EQ(held.release(), release_result::unconfirmed);
  EXPECT_EQ(waiter.wait_for(200ms), std::future_status::timeout);
  redis.call({"CONFIG", "SET", "stop-writes-on-bgsave-error", "no"});
  EXPECT_TRUE(waiter.get());
}

TEST(eviction, is_reported_once_and_only_where_it_can_happen) {
  const server redis{{.config = {"maxmemory 64mb", "maxmemory-policy volatile-lru"}}};
  const auto warnings = [&] {
    const event_log events;
    mutex lock{client{redis.url(), {.on_event = events.listener()}}, "a"};
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(lock.try_acquire_for(patience));
      cut_connections(redis);
    }
    EXPECT_TRUE(eventually([&] { return events.of(event_type::acquired).size() == 2; }));
    return events.of(event_type::warning);
  };
  const std::vector<event> found = warnings();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].server, redis.address());
  EXPECT_THAT(found[0].detail, AllOf(HasSubstr("volatile-lru"), HasSubstr("noeviction")));
  redis.call({"CONFIG", "SET", "maxmemory-policy", "noeviction"});
  EXPECT_THAT(warnings(), IsEmpty());
  redis.call({"CONFIG", "SET", "maxmemory-policy", "allkeys-lru"});
  redis.call({"CONFIG", "SET", "maxmemory", "0"});
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST(eviction, is_reported_although_the_server_was_busy_at_first) {
  const server redis{{.config = {"maxmemory 64mb", "maxmemory-policy volatile-lru"}}};
  std::atomic<bool> busy = true;
  const command_proxy front{[&](const words& line, command_proxy::session& session) {
    return line[0] == "INFO" && busy.exchange(false) ? error_answer("BUSY running a script")
                                                     : session.forward(redis.port(), line);
  }};
  const event_log events;
  mutex lock{client{front.address(), {.on_event = events.listener()}}, "a"};
  EXPECT_TRUE(lock.try_acquire_for(patience));
  EXPECT_THAT(events.first(event_type::warning).detail, HasSubstr("volatile-lru"));
}

/// A new client's wait and election both begin during an outage, which `end_outage` then ends.
template <class End>
void expect_start_is_ridden_out(const std::string& url, End end_outage) {
  const event_log first_events;
  const event_log second_events;
  mutex lock{client{url, {.on_event = first_events.listener()}}, "a"};
  election vote{client{url, {.on_event = second_events.listener()}}, "b"};
  auto waiter = wait_for(lock);
  auto campaign = std::async(std::launch::async, [&] {
    bool led = false;
    vote.run([&](const std::stop_token&, std::uint64_t) { led = true; });
    return led;
  });
  for (const event_log* each : {&first_events, &second_events}) {
    EXPECT_TRUE(eventually([&] {
      return each->of(event_type::disconnected).size() + each->of(event_type::connected).size() > 0;
    }));
  }
  EXPECT_EQ(waiter.wait_for(200ms), std::future_status::timeout);
  end_outage();
  EXPECT_TRUE(waiter.get());
  EXPECT_TRUE(campaign.get());
}

TEST(at_start, a_server_that_is_not_up_is_awaited_only_on_request) {
  server redis;
  redis.kill();
  EXPECT_THAT([&] { return mutex(client{redis.url()}, "a").try_acquire_for(1h); },
              fails_with(errc::unavailable, "cannot connect"));
  expect_start_is_ridden_out(redis.url("wait_for_server=true"), [&] { redis.restart(); });
}

TEST(at_start, a_server_that_is_loading_is_awaited) {
  const server redis;
  std::atomic<bool> loading = true;
  const command_proxy slow{[&](const words& line, command_proxy::session& session) {
    return loading ? error_answer("LOADING Redis is loading the dataset in memory")
                   : session.forward(redis.port(), line);
  }};
  expect_start_is_ridden_out(slow.address(), [&] { loading = false; });
}

TEST(at_start, a_replica_is_awaited_until_it_is_promoted) {
  deployment pair{{.replicas = 1}};
  expect_start_is_ridden_out(pair.servers()[1].url(), [&] { pair.failover(); });
}

TEST(at_start, a_dead_master_is_awaited_if_a_sentinel_answers) {
  server master;
  const server sentinel{
      {.config = {"sentinel monitor main 127.0.0.1 " + std::to_string(master.port()) + " 2"},
       .mode = server_mode::sentinel}};
  master.kill();
  expect_start_is_ridden_out("redis+sentinel://" + sentinel.address() + "/main",
                             [&] { master.restart(); });
}

}  // namespace
}  // namespace redlatch::test
