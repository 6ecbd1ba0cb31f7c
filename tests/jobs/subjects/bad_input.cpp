// What is refused before anything runs.

#include <fstream>
#include <future>

#include "jobs/fixture.hpp"

namespace redlatch::test {
namespace {

template <class Holder>
concept takes_one_pair_of_braces =
    requires(Holder& holder) { holder.execute({"GET", "left"}); } || requires(Holder& holder) {
      holder.commit({"INCR", "sold"});
    } || requires(Holder& holder) { holder.finish("result", {"INCR", "sold"}); };
static_assert(!takes_one_pair_of_braces<lease> && !takes_one_pair_of_braces<claim> &&
              !takes_one_pair_of_braces<scoped_lock>);

template <class Result>
concept is_result_of_once = requires(once& job, Result (&work)()) { job.run("key", 1s, work); };
static_assert(is_result_of_once<const char*> && is_result_of_once<std::string_view> &&
              is_result_of_once<void>);
static_assert(!is_result_of_once<long> && !is_result_of_once<bool>);

struct bad_commands : testing::Test {
  // The good command before it must not run either, and the lease must stay.
  void expect_refusal(const command& bad, const std::string& text) {
    SCOPED_TRACE(bad.empty() ? "" : bad.front());
    expect_refusal_of_all({{"INCR", "ran"}, bad}, text);
  }

  void expect_refusal_of_all(const std::vector<command>& all, const std::string& text) {
    EXPECT_TRUE(fails_with(errc::invalid_argument, [&] { return held.execute(all); }, text));
    EXPECT_TRUE(fails_with(errc::invalid_argument, [&] { return held.commit(all); }, text));
    EXPECT_TRUE(fails_with(
        errc::invalid_argument, [&] { return started(held.async_commit(all)).get(); }, text));
    EXPECT_THAT(shown(held.execute({{"GET", "ran"}})), ElementsAre("nil"));
  }

  server redis;
  client alice{redis.url("key_prefix=app:")};
  lease held = mutex{alice, "job"}.acquire();
};

TEST_F(bad_commands, that_are_empty_block_or_are_not_about_a_key) {
  expect_refusal({}, "command 2 is empty");
  expect_refusal({"", "key"}, "is empty");
  expect_refusal({"GET"}, "has no key");
  expect_refusal({"SET key value"}, "no command's name");
  expect_refusal({std::string{"FLUSHALL\0", 9}, "SYNC"}, "no command's name");
  expect_refusal({"bLpOp", "list", "0"}, "can block");
  expect_refusal({"XREAD", "BLOCK", "0", "STREAMS", "s", "$"}, "can block");
  expect_refusal({"WAIT", "1", "0"}, "can block");
  expect_refusal({"EVAL", "return 1", "0"}, "scripts");
  for (const char* name : {"SELECT", "MULTI", "EXEC", "WATCH", "SUBSCRIBE", "HELLO", "CLIENT"}) {
    expect_refusal({name, "1"}, "state of the connection");
  }
  for (const char* name : {"FLUSHALL", "KEYS", "CONFIG", "DEBUG", "SWAPDB", "MOVE"}) {
    expect_refusal({name, "x"}, "not on one key");
  }
  expect_refusal({"BITOP", "NOT", "app:job", "x"}, "second word");
  expect_refusal({"SORT", "list", "STORE", "app:job"}, "does not name");
  expect_refusal({"COPY", "a", "b", "DB", "1"}, "another database");
  expect_refusal({"SRANDMEMBER", "set", "-9000000000000"}, "more than 100000");
}

TEST_F(bad_commands, that_name_the_lock_s_own_keys_in_any_place) {
  for (const std::string& own : {std::string{"app:job"}, detail::companion("app:job", "queue")}) {
    for (const command& bad : std::vector<command>{{"SET", own, "x"},
                                                   {"DEL", "a", "b", own},
                                                   {"MSET", "a", "1", own, "2"},
                                                   {"RENAME", "a", own},
                                                   {"ZUNIONSTORE", "a", "2", "b", own}}) {
      expect_refusal(bad, "the lock's own keys");
    }
    EXPECT_THAT(shown(held.execute({{"MSET", "job", own}})), ElementsAre("OK"));
  }
}

TEST_F(bad_commands, that_are_too_many_or_too_long) {
  expect_refusal_of_all(std::vector<command>(max_commands + 1, {"INCR", "ran"}), "limit is 1000");
  expect_refusal(command(max_command_words + 1, "x"), "limit is 5000");
  expect_refusal_of_all(std::vector<command>(101, command(1000, "x")), "limit is 100000");
  expect_refusal({"SET", "key", std::string(max_total_bytes, 'x')}, "limit is 8388608");
}

TEST_F(bad_commands, whose_reply_is_too_long_give_an_error_in_its_place) {
  redis.call({"SETRANGE", "huge", "20000000", "x"});
  const auto replies = held.execute({{"INCR", "n"}, {"GET", "huge"}, {"INCR", "n"}});
  EXPECT_THAT(shown(replies), ElementsAre("1", "error", "2"));
  EXPECT_THAT(replies.at(1).text, HasSubstr("8 MiB"));
}

TEST_F(bad_commands, for_once_and_periodic) {
  const auto refused = [](auto action, const std::string& text) {
    return fails_with(errc::invalid_argument, action, text);
  };
  const once pay{alice, "pay"};
  EXPECT_TRUE(refused([&] { return once{alice, ""}; }, "empty"));
  EXPECT_TRUE(refused([&] { return once{alice, "a#once:b"}; }, "#once:"));
  EXPECT_TRUE(refused([&] { return once{alice, "pay", {.remember = 0s}}; }, "remember"));
  EXPECT_TRUE(refused([&] { return once{alice, "pay", {.lock = {.min_hold = 1s}}}; }, "min_hold"));
  EXPECT_TRUE(refused([&] { return pay.begin("", 1s); }, "empty"));
  EXPECT_TRUE(refused([&] { return pay.forget(""); }, "empty"));
  EXPECT_TRUE(refused([&] { return pay.begin(std::string(2000, 'k'), 1s); }, "limit"));
  EXPECT_TRUE(refused([&] { return pay.begin("k", 1s, std::string(70'000, 'f')); }, "64 KiB"));
  claim mine = pay.begin("k", 1s);
  EXPECT_TRUE(refused([&] { return mine.result(); }, "done()"));
  EXPECT_TRUE(refused([&] { return mine.finish(std::string(max_result_size + 1, 'r')); }, "1 MiB"));
  EXPECT_TRUE(refused([&] { return mine.finish("r", {{"DEL", "app:pay#once:k"}}); }, "own keys"));
  mine.finish("r");
  EXPECT_EQ(pay.begin("k", 1s).result(), "r");
  EXPECT_TRUE(refused([&] { return periodic{alice, "p", 0s}; }, "the period"));
  EXPECT_TRUE(refused([&] { return periodic{alice, "p", milliseconds::max()}; }, "the period"));
  EXPECT_TRUE(refused([&] { return periodic{alice, "p", 1s, {.attempts = 0}}; }, "attempts"));
}

TEST(redlock, refuses_guarded_commands_once_and_periodic) {
  const deployment nodes{{.shape = topology::redlock}};
  const client alice{nodes.url("restart_guard=false")};
  lease held = mutex{alice, "job"}.acquire();
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return held.execute({{"GET", "a"}}); }));
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return held.commit({{"GET", "a"}}); }));
  EXPECT_TRUE(held.verify());
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return once{alice, "pay"}; }, "Redlock"));
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return periodic{alice, "p", 1s}; }, "Redlock"));
}

TEST_F(in_the_kit, a_refused_call_completes_on_the_thread_of_the_other_callbacks) {
  const lease held = mutex{alice, "stock"}.acquire();
  std::promise<std::string> thread;
  held.async_execute({{"KEYS", "*"}})
      .start([&](const std::exception_ptr& thrown, const std::vector<reply>&) {
        EXPECT_TRUE(thrown);
        std::string name;
        std::ifstream{"/proc/thread-self/comm"} >> name;
        thread.set_value(name);
      });
  EXPECT_EQ(thread.get_future().get(), "redlatch-call");
}

}  // namespace
}  // namespace redlatch::test
