// What the store without scripts makes of the replies to its `WATCH`, reads and writes.

#include <redlatch/detail/store/guarded_transaction.hpp>
#include <redlatch/detail/store/transaction.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

using detail::testing::error_reply;
using detail::testing::integer_reply;
using detail::testing::string_reply;

struct renewal_without_scripts : ::testing::Test {
  /// The replies to the reads of two keys that have been extended, followed by `written`.
  static std::vector<reply> replies(std::initializer_list<reply> written = {}) {
    std::vector<reply> all{string_reply("OK"), {.type = reply_type::array}, string_reply("OK")};
    for (int key = 0; key < 2; ++key) {
      all.insert(all.end(), {string_reply("token"), integer_reply(60'000)});
    }
    all.insert(all.end(), written);
    return all;
  }

  void find_the_server_full() {
    const reply full = error_reply("OOM command not allowed");
    const auto answer = renewal.answer(replies({ok, full, full, error_reply("EXECABORT")}));
    ASSERT_EQ(answer.value_or(reply{}).text, full.text);
    renewal = renewal.for_full_server();
  }

  detail::transaction renewal{
      detail::transaction::action::renew, {{"a", "token", 5s}, {"b", "token", 5s}}, false};
  reply ok = string_reply("OK");
};

// Older servers run the transaction although a watched key has expired.
TEST_F(renewal_without_scripts, runs_again_if_a_key_was_gone_for_its_write) {
  const auto answer_if_second_write_gives = [this](std::int64_t result) {
    const reply queued = string_reply("QUEUED");
    const reply executed{.type = reply_type::array,
                         .elements = {integer_reply(1), integer_reply(result)}};
    return renewal.answer(replies({ok, queued, queued, executed}));
  };
  EXPECT_TRUE(answer_if_second_write_gives(1));
  EXPECT_FALSE(answer_if_second_write_gives(0));
}

// `GT` writes nothing for the time that the key has, and `WAIT` then passes with no replica.
TEST_F(renewal_without_scripts, always_writes_on_a_full_server) {
  find_the_server_full();
  EXPECT_EQ(renewal.writes(replies()).at(1), (command{"PEXPIRE", "a", "60001", "GT"}));
}

// Another request has lengthened the key since it was read, and no replica may have that.
TEST_F(renewal_without_scripts, runs_again_on_a_full_server_if_it_wrote_nothing) {
  find_the_server_full();
  const reply token = string_reply("token");
  EXPECT_TRUE(renewal.answer(replies({ok, integer_reply(1), token, integer_reply(1), token})));
  EXPECT_FALSE(renewal.answer(replies({ok, integer_reply(1), token, integer_reply(0), token})));
}

TEST_F(renewal_without_scripts, fails_on_a_full_server_if_its_last_write_does) {
  find_the_server_full();
  const reply token = string_reply("token");
  const reply refused = error_reply("READONLY You can't write against a read only replica.");
  const auto answer = renewal.answer(replies({ok, integer_reply(1), token, refused, token}));
  EXPECT_EQ(answer.value_or(reply{}).text, refused.text);
}

TEST_F(renewal_without_scripts, may_run_yet_unless_redis_has_dropped_the_transaction) {
  const auto type_if_exec_gives = [this](const char* error) {
    const reply queued = string_reply("QUEUED");
    return renewal.answer(replies({ok, queued, queued, error_reply(error)})).value_or(reply{}).type;
  };
  EXPECT_EQ(type_if_exec_gives("TRYAGAIN"), reply_type::error);
  EXPECT_EQ(type_if_exec_gives("ERR max requests limit exceeded"), reply_type::unknown);
}

TEST_F(renewal_without_scripts, runs_again_after_it_has_ended_a_transaction_that_was_left_open) {
  const auto answer_after = [this](const char* to_multi, const reply& to_exec) {
    std::vector<reply> all = replies({ok, ok});
    all[0] = error_reply(to_multi);
    all[1] = to_exec;
    return renewal.answer(all);
  };
  const char* const nested = "ERR MULTI calls can not be nested";
  EXPECT_FALSE(answer_after(nested, {.type = reply_type::array}));
  EXPECT_FALSE(answer_after(nested, error_reply("EXECABORT")));
  EXPECT_EQ(answer_after("NOPERM", error_reply("EXECABORT")).value_or(reply{}).text, "NOPERM");
}

/// The client has `lost` and `kept`, which began together.
struct busy_key_without_scripts : fixture {
  /// Makes a rival take and free `lost` before every transaction on that server.
  static void keep_busy(fake_server& server) {
    server.call({"DEL", "lost"});
    server.intercept = [&server](const command& words) {
      if (words.front() == "MULTI" && !server.has("lost")) {
        server.call({"SET", "lost", "rival"});
        server.call({"DEL", "lost"});
      }
      return std::optional<reply>{};
    };
  }

  void take_both(std::size_t nodes) {
    client = &connect({.scripting = false}, nodes);
    auto& first = client->acquire(client->define("kept", {.ttl = 3s}));
    auto& second = client->acquire(client->define("lost", {.ttl = 3s}));
    kept = finish(first).value;
    lost = finish(second).value;
  }

  engine* client = nullptr;
  hold_ptr kept;
  hold_ptr lost;
};

TEST_F(busy_key_without_scripts, does_not_stop_the_renewal_of_its_batch) {
  take_both(1);
  keep_busy(redis());
  run_for(1500ms);
  EXPECT_FALSE(stands(lost));
  run_for(3s);
  EXPECT_TRUE(stands(kept));
}

TEST_F(busy_key_without_scripts, does_not_split_the_rest_of_its_batch) {
  take_both(1);
  for (int index = 0; index < 50; ++index) {
    client->acquire(client->define(std::to_string(index), {.ttl = 3s}));
  }
  run_for(10ms);
  keep_busy(redis());
  EXPECT_LT(requests_during([this] { run_for(1500ms); }), 10U);
  EXPECT_EQ(client->lost_at.size(), 1U);
}

TEST_F(busy_key_without_scripts, does_not_stop_the_release_of_its_batch) {
  take_both(1);
  keep_busy(redis());
  client->release(lost);
  EXPECT_EQ(finish(client->release(kept)).value, release_result::released);
  EXPECT_FALSE(redis().has("kept"));
}

TEST_F(busy_key_without_scripts, is_written_back_to_a_redlock_node) {
  take_both(3);
  keep_busy(servers[2]);
  run_for(1500ms);
  EXPECT_EQ(servers[2].get("lost"), client->token(lost));
  run_for(2s);
  EXPECT_EQ(servers[2].get("kept"), client->token(kept));
}

using guarded_without_scripts = fixture;

TEST_F(guarded_without_scripts, fail_with_an_error_only_if_none_can_have_run) {
  engine& client = connect({.scripting = false});
  const hold_ptr held = take(client, client.define("job"));
  const detail::guarded_transaction increment{
      std::make_shared<detail::guarded_batch>(detail::guarded_batch{{{"INCR", "n"}}, {"n"}}),
      {.number = 1},
      *held,
      "token",
      true};
  const reply ok = string_reply("OK");
  const auto fails = [&](std::initializer_list<reply> written) {
    std::vector<reply> all{
        ok, {.type = reply_type::array}, ok, {.type = reply_type::nil}, string_reply("token")};
    all.insert(all.end(), written);
    return increment.answer(all).value_or(reply{}).type == reply_type::error;
  };
  const reply queued = string_reply("QUEUED");
  const reply denied = error_reply("NOPERM");
  for (const char* code : {"EXECABORT", "MOVED 1 b:1", "ASK 1 b:1", "TRYAGAIN", "CLUSTERDOWN"}) {
    EXPECT_TRUE(fails({ok, queued, queued, error_reply(code)})) << code;
  }
  EXPECT_TRUE(fails({denied, denied, denied, denied}));
  EXPECT_FALSE(fails({denied, ok, integer_reply(1), error_reply("EXECABORT")}));
  EXPECT_FALSE(fails({ok, queued, queued, error_reply("ERR max requests limit exceeded")}));
}

}  // namespace
}  // namespace redlatch::machines
