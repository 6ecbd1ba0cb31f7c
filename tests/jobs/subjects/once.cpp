#include <atomic>
#include <stdexcept>

#include "jobs/fixture.hpp"

namespace redlatch::test {
namespace {

struct run_once : in_each_deployment {
  once ours{alice, key("pay")};
  once theirs{bob, key("pay")};
};

INSTANTIATE_TEST_SUITE_P(everywhere, run_once, every_deployment(), own_name);

TEST_P(run_once, callers_of_one_key_wait_for_the_runner_and_get_its_result) {
  std::atomic<int> runs = 0;
  on_threads(6, [&](std::size_t index) {
    const auto charge = [&] {
      std::this_thread::sleep_for(30ms);
      return "receipt " + std::to_string(++runs);
    };
    const once& pay = index % 2 == 0 ? ours : theirs;
    EXPECT_EQ(index < 3 ? pay.run("k", patience, charge)
                        : started(pay.async_run("k", patience, charge)).get(),
              "receipt 1");
  });
  EXPECT_EQ(call({"EXISTS", key("pay#once:k")}), "0");
  EXPECT_EQ(ours.run("other", 0s, [] { return "new"; }), "new");
}

TEST_P(run_once, a_result_has_any_bytes_and_is_stored_with_the_commands) {
  for (const std::string& result : {std::string{}, std::string(max_result_size, '\0')}) {
    const std::string order = std::to_string(result.size());
    claim mine = ours.begin(order, patience);
    EXPECT_TRUE(!mine.done() && mine.attempt() == 1 && mine.lease().valid());
    EXPECT_THAT(shown(mine.finish(result, {{"INCR", key(order)}})), ElementsAre("1"));
    EXPECT_TRUE(mine.done() && !mine.lease().valid());
    claim repeat = theirs.begin(order, 0s);
    EXPECT_TRUE(repeat.done() && repeat.result() == result);
    EXPECT_TRUE(fails_with(errc::lease_lost, [&] { return repeat.finish("again"); }));
  }
}

TEST_P(run_once, a_claim_that_is_dropped_thrown_out_of_or_lost_passes_on) {
  static_cast<void>(ours.begin("k", patience));
  EXPECT_THROW(theirs.run("k", 0s, []() -> std::string { throw std::logic_error{"declined"}; }),
               std::logic_error);
  claim stale = ours.begin("k", 0s);
  EXPECT_EQ(stale.attempt(), 3);
  call({"DEL", key("pay#once:k")});
  EXPECT_TRUE(
      fails_with(errc::lease_lost, [&] { return stale.finish("stale", {{"INCR", key("n")}}); }));
  claim next = theirs.begin("k", 0s);
  auto waiter = started(ours.async_begin("k", patience));
  EXPECT_TRUE(still_waits(waiter));
  next = {};
  claim last = waiter.get();
  EXPECT_EQ(last.attempt(), 5);
  EXPECT_THAT(shown(started(last.async_finish("r", {{"INCR", key("n")}})).get()), ElementsAre("1"));
  EXPECT_EQ(last.result(), "r");
  EXPECT_EQ(theirs.begin("k", 0s).result(), "r");
}

TEST_P(run_once, a_wait_times_out_or_is_cancelled) {
  const claim running = ours.begin("k", patience);
  EXPECT_TRUE(fails_with(errc::timed_out, [&] { return theirs.begin("k", 0s); }, "pay#once:k"));
  // Its last look has only 250 ms, so a paused server rightly makes it end as unavailable.
  std::error_code ended;
  EXPECT_TRUE(eventually([&] {
    try {
      static_cast<void>(theirs.begin("k", 300ms));
      ended.clear();
    } catch (const error& thrown) {
      ended = thrown.code();
    }
    return ended != errc::unavailable;
  }));
  EXPECT_EQ(ended, errc::timed_out);
  operation_handle handle;
  auto waiter = started(theirs.async_begin("k", patience), &handle);
  std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
  auto blocked = in_background([&] { return theirs.begin("k", patience, {}, stop.get_token()); });
  EXPECT_TRUE(still_waits(waiter));
  handle.cancel();
  stop.request_stop();
  EXPECT_TRUE(fails_with(errc::cancelled, [&] { return waiter.get(); }));
  EXPECT_TRUE(fails_with(errc::cancelled, [&] { return blocked.get(); }));
}

TEST_P(run_once, another_fingerprint_is_a_conflict_until_the_key_is_forgotten) {
  const auto other_request = [&] { return theirs.begin("k", patience, "9 EUR"); };
  static_cast<void>(ours.begin("k", patience, "5 EUR"));
  EXPECT_TRUE(fails_with(errc::conflict, other_request));
  ours.run("k", patience, [](claim& mine) { mine.finish("paid"); });
  EXPECT_TRUE(fails_with(errc::conflict, other_request));
  EXPECT_EQ(theirs.run("k", patience, [] { return "again"; }, "5 EUR"), "paid");
  EXPECT_TRUE(ours.forget("k"));
  EXPECT_FALSE(started(ours.async_forget("k")).get());
  EXPECT_EQ(other_request().attempt(), 1);
}

TEST_F(in_the_kit, a_result_is_remembered_for_its_time_from_the_finish) {
  const once pay{alice, "pay", {.remember = 1min}};
  claim slow = pay.begin("k", 1s);
  redis.advance(5min);
  slow.finish("first");
  redis.advance(40s);
  EXPECT_EQ(pay.run("k", 1s, [] { return "second"; }), "first");
  redis.advance(21s);
  EXPECT_EQ(pay.run("k", 1s, [] { return "second"; }), "second");
}

TEST_F(in_the_kit, a_dead_runner_counts_as_an_attempt_however_short_the_memory) {
  const once pay{alice, "pay", {.remember = 10s, .lock = {.ttl = 1min}}};
  static_cast<void>(pay.begin("k", 1s).lease().detach());
  auto next = started(pay.async_begin("k", 1h));
  redis.advance(61s);
  EXPECT_EQ(next.get().attempt(), 2);
}

TEST_F(in_the_kit, a_wait_that_ends_behind_other_waiters_still_gets_a_result_that_is_there) {
  claim first = once{alice, "pay"}.begin("k", 1s);
  auto slow_reader = started(mutex{alice, "pay#once:k"}.async_acquire());
  redis.advance(1s);
  auto waiter = started(once{bob, "pay"}.async_begin("k", 10s));
  redis.advance(1s);
  first.finish("r");
  const lease in_the_way = slow_reader.get();
  redis.advance(10s);
  EXPECT_EQ(waiter.get().result(), "r");
}

TEST_F(in_the_kit, the_work_may_finish_the_claim_by_the_asynchronous_call) {
  const auto work = [](claim& mine) -> operation<void> { co_await mine.async_finish("own"); };
  EXPECT_EQ(started(once{alice, "pay"}.async_run("k", 1s, work)).get(), "own");
}

TEST_F(in_the_kit, work_that_never_suspends_costs_no_thread) {
  const once payments{alice, "pay"};
  const auto work = []() -> operation<std::string> {
    co_await lease{}.async_release();
    co_return "paid";
  };
  std::atomic<int> threads = 0;
  const auto counting = [&]() -> operation<std::string> {
    std::string result = co_await work();
    thread_local bool counted = false;
    threads += std::exchange(counted, true) ? 0 : 1;
    co_return result;
  };
  for (int key = 0; key < 100; ++key) {
    EXPECT_EQ(started(payments.async_run(std::to_string(key), 1s, counting)).get(), "paid");
  }
  EXPECT_LT(threads, 50);  // The client's pool may grow a little on a busy machine.
}

TEST_F(in_the_kit, the_work_may_be_an_operation_and_the_once_may_go_first) {
  const auto work = [](claim& mine) -> operation<std::string> {
    std::vector<command> count{{"INCR", "n"}};
    const std::vector<reply> got = co_await mine.lease().async_execute(std::move(count));
    co_return std::to_string(got.at(0).integer);
  };
  auto first = once{alice, "pay"}.async_run(std::string{"k"}, 1s, work);
  EXPECT_EQ(started(std::move(first)).get(), "1");
  EXPECT_EQ(started(once{bob, "pay"}.async_run("k", 1s, work)).get(), "1");
  alice.close(0s);
  EXPECT_TRUE(fails_with(errc::closed, [&] { return once{alice, "pay"}.begin("k", 1s); }));
}

TEST_F(in_the_kit, a_begin_that_is_stopped_already_counts_no_attempt) {
  const once pay{alice, "pay"};
  std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
  stop.request_stop();
  EXPECT_TRUE(
      fails_with(errc::cancelled, [&] { return pay.begin("k", patience, {}, stop.get_token()); }));
  const auto work = [] { ADD_FAILURE() << "the work ran"; };
  EXPECT_TRUE(fails_with(errc::cancelled,
                         [&] { return pay.run("k", patience, work, {}, stop.get_token()); }));
  EXPECT_TRUE(fails_with(errc::cancelled, [&] {
    return started(pay.async_run("k", patience, work, {}, stop.get_token())).get();
  }));
  EXPECT_EQ(pay.begin("k", patience).attempt(), 1);
}

TEST_F(in_the_kit, an_attempt_that_lasts_for_longer_than_remember_is_still_counted) {
  for (const bool scripting : {true, false}) {
    const once pay{
        redis.client({.scripting = scripting}), scripting ? "a" : "b", {.remember = 1min}};
    claim slow = pay.begin("k", patience, "first");
    redis.advance(10min);
    EXPECT_TRUE(fails_with(errc::conflict, [&] { return pay.begin("k", 0s, "second"); }));
    slow = {};
    redis.advance(1min);
    EXPECT_EQ(pay.begin("k", patience).attempt(), 2);
    redis.advance(1min + 31s);
    EXPECT_EQ(redis.call({"DBSIZE"}).integer, 0);
  }
}

TEST_F(in_the_kit, an_attempt_that_is_extended_beyond_remember_is_still_counted) {
  const once pay{alice, "pay", {.remember = 2s, .lock = {.auto_renew = false}}};
  const claim slow = pay.begin("k", patience);
  EXPECT_TRUE(slow.lease().extend(10min));
  redis.advance(10min + 1ms);
  EXPECT_EQ(pay.begin("k", patience).attempt(), 2);
}

TEST_F(in_the_kit, a_finish_that_cannot_store_its_result_says_that_its_commands_ran) {
  claim mine = once{alice, "pay"}.begin("k", patience);
  redis.call({"SET", redis.call({"KEYS", "*:record:*"}).elements.at(0).text, "no hash"});
  EXPECT_TRUE(fails_with(
      errc::outcome_unknown, [&] { return mine.finish("r", {{"INCR", "paid"}}); },
      "the commands ran"));
  EXPECT_EQ(redis.call({"GET", "paid"}).text, "1");
}

}  // namespace
}  // namespace redlatch::test
