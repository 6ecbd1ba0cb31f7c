// `execute` and `commit` on healthy servers.

#include "jobs/fixture.hpp"

namespace redlatch::test {
namespace {

struct guarded : in_each_deployment {
  mutex stock{alice, key("stock")};
  mutex rival{bob, key("stock")};
  std::string left = key("left");
};

INSTANTIATE_TEST_SUITE_P(everywhere, guarded, every_deployment(), own_name);

TEST_P(guarded, replies_keep_their_types_and_a_failure_does_not_stop_the_others) {
  const std::string bytes{"a\0\r\n 'b' ]]", 11};
  const lease held = stock.acquire();
  EXPECT_THAT(shown(held.execute({{"GET", left},
                                  {"SET", left, bytes},
                                  {"incr", left},
                                  {"GET", left},
                                  {"RPUSH", key("list"), "", "x"},
                                  {"LRANGE", key("list"), "0", "-1"},
                                  {"MGET", key("none"), left},
                                  {"DECRBY", key("count"), "7"}})),
              ElementsAre("nil", "OK", "error", bytes, "2", "[x]", "[nil " + bytes + "]", "-7"));
  EXPECT_THAT(held.execute({{"LPUSH", left, "x"}}).at(0).text, HasSubstr("WRONGTYPE"));
  EXPECT_TRUE(held.execute({}).empty());
  EXPECT_TRUE(held.verify());
}

TEST_P(guarded, large_counters_are_exact) {
  EXPECT_THAT(shown(stock.acquire().commit({{"INCRBY", left, "9223372036854775807"},
                                            {"DECR", left},
                                            {"HINCRBY", key("hash"), "f", "-9007199254740993"}})),
              ElementsAre("9223372036854775807", "9223372036854775806", "-9007199254740993"));
}

TEST_P(guarded, a_commit_empties_the_lease_and_lets_the_waiter_in) {
  lease held = stock.acquire();
  const auto lost = held.stop_token();
  auto waiter = take_in_background(rival);
  EXPECT_TRUE(still_waits(waiter));
  EXPECT_THAT(shown(held.commit({{"SET", left, "3"}, {"DECR", left}})), ElementsAre("OK", "2"));
  EXPECT_THAT(shown(waiter.get().commit({{"GET", left}})), ElementsAre("2"));
  EXPECT_EQ(call({"EXISTS", key("stock")}), "0");
  EXPECT_FALSE(held.valid() || lost.stop_requested());
  EXPECT_TRUE(fails_with(errc::lease_lost, [&] { return held.commit({{"DECR", left}}); }));
  EXPECT_EQ(alice.stats().current_holds + alice.stats().lost_leases, 0U);
}

TEST_P(guarded, nothing_runs_for_a_holder_that_does_not_yet_know_of_its_loss) {
  for (const bool commits : {false, true}) {
    lease stale = stock.acquire();
    const auto lost = stale.stop_token();
    call({"DEL", key("stock")});
    const lease next = rival.acquire();
    const std::vector<command> sale{{"DECR", left}};
    EXPECT_TRUE(fails_with(errc::lease_lost,
                           [&] { return commits ? stale.commit(sale) : stale.execute(sale); }));
    EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
    EXPECT_FALSE(stale.valid());
    EXPECT_EQ(call({"GET", left}), "nil");
    EXPECT_TRUE(next.verify());
  }
  EXPECT_EQ(alice.stats().lost_leases, 2U);
}

TEST_P(guarded, every_kind_guards_and_commits) {
  const auto expect_guard = [&](auto&& acquire, const std::string& name) {
    SCOPED_TRACE(name);
    lease held = acquire();
    held.execute({{"SET", left, "1"}});
    EXPECT_THAT(shown(held.commit({{"INCR", left}})), ElementsAre("2"));
    EXPECT_EQ(call({"EXISTS", key(name)}), "0");
    held = acquire();
    call({"DEL", key(name)});
    EXPECT_TRUE(fails_with(errc::lease_lost, [&] { return held.commit({{"INCR", left}}); }));
    EXPECT_EQ(call({"GET", left}), "2");
  };
  expect_guard([&] { return recursive_mutex{alice, key("r")}.acquire(); }, "r");
  if (has_scripts()) {
    expect_guard([&] { return fair_mutex{alice, key("f")}.acquire(); }, "f");
    expect_guard([&] { return redisson_mutex{alice, key("j")}.acquire(); }, "j");
    expect_guard([&] { return shared_mutex{alice, key("w")}.acquire(); }, "w");
    expect_guard([&] { return shared_mutex{alice, key("s")}.acquire_shared(); }, "s");
    expect_guard([&] { return semaphore{alice, key("p"), 2}.acquire(); }, "p");
    expect_guard([&] { return multi_mutex{alice, {key("a"), key("b")}}.acquire(); }, "b");
    EXPECT_EQ(call({"EXISTS", key("a")}), "0");
  }
}

TEST_P(guarded, a_commit_obeys_re_entry_and_min_hold) {
  recursive_mutex lock{alice, key("r"), {.min_hold = 10s}};
  lease outer = lock.acquire();
  lock.acquire().commit({{"INCR", left}});
  EXPECT_GT(std::stoi(call({"PTTL", key("r")})), 10'000);
  EXPECT_THAT(shown(outer.commit({{"INCR", left}})), ElementsAre("2"));
  EXPECT_THAT(std::stoi(call({"PTTL", key("r")})),
              testing::AllOf(testing::Gt(0), testing::Le(10'000)));
}

TEST_P(guarded, a_guard_executes_unless_it_has_several_locks) {
  EXPECT_THAT(shown(scoped_lock{stock}.execute({{"INCR", left}})), ElementsAre("1"));
  mutex other{alice, key("other")};
  const scoped_lock both{stock, other};
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return both.execute({{"INCR", left}}); }));
}

TEST_P(guarded, asynchronous_calls_of_one_hold_run_in_the_order_of_their_start) {
  lease held = started(stock.async_acquire()).get();
  std::vector<pending<std::vector<reply>>> results;
  results.reserve(21);
  for (int index = 0; index < 20; ++index) {
    results.push_back(started(held.async_execute({{"INCR", left}})));
  }
  results.push_back(started(held.async_commit({{"INCR", left}})));
  EXPECT_FALSE(held.valid());
  for (std::size_t index = 0; index < results.size(); ++index) {
    EXPECT_THAT(shown(results[index].get()), ElementsAre(std::to_string(index + 1)));
  }
  EXPECT_TRUE(is_free(rival));
}

TEST_P(guarded, a_commit_that_is_never_started_only_releases) {
  static_cast<void>(stock.acquire().async_commit({{"INCR", left}}));
  EXPECT_THAT(shown(take(rival).execute({{"GET", left}})), ElementsAre("nil"));
}

TEST_P(guarded, sellers_do_not_oversell) {
  call({"SET", left, "30"});
  on_threads(4, [&](std::size_t index) {
    for (;;) {
      lease held = take(index % 2 == 0 ? stock : rival);
      const int count = std::stoi(held.execute({{"GET", left}}).at(0).text);
      if (count == 0) {
        return;
      }
      held.commit({{"SET", left, std::to_string(count - 1)}, {"RPUSH", key("orders"), "x"}});
    }
  });
  EXPECT_EQ(call({"LLEN", key("orders")}), "30");
}

TEST_P(guarded, a_call_at_the_limits_runs) {
  const lease held = stock.acquire();
  EXPECT_EQ(held.execute(std::vector<command>(max_commands, {"INCR", left})).back().integer, 1000);
  command push(max_command_words, "x");
  push[0] = "RPUSH";
  push[1] = key("list");
  EXPECT_EQ(held.execute({push}).at(0).integer, 4998);
}

}  // namespace
}  // namespace redlatch::test
