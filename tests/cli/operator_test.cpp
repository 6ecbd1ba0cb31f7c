#include <utility>
#include <vector>

#include "fixture.hpp"

namespace redlatch::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;

TEST_F(command_line, help_and_version_need_no_server) {
  const process_options no_url{.environment = {"REDIS_URL"}};
  const auto help = call({"run", "--help"}, no_url);
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.output, AllOf(HasSubstr("force-unlock"), HasSubstr("--min-hold")));
  EXPECT_THAT(call({"--version"}, no_url).output, MatchesRegex("redlatch [0-9.]+\n"));
  const auto unset = call({"list"}, no_url);
  EXPECT_EQ(unset.status, 64);
  EXPECT_THAT(unset.errors, HasSubstr("REDIS_URL"));
}

TEST_F(command_line, bad_usage_names_the_cause_and_touches_nothing) {
  const std::vector<std::pair<words, std::string>> cases{
      {{}, "no command"},
      {{"unlock", "a"}, "'unlock'"},
      {{"list", "--colour"}, "'--colour'"},
      {{"list", "--url"}, "--url needs a value"},
      {{"list", "--json=1"}, "takes no value"},
      {{"list", "--remove"}, "only for sweep"},
      {{"list", "--ttl", "1s"}, "only for run"},
      {{"inspect"}, "needs a name"},
      {{"inspect", "a", "b"}, "'b'"},
      {{"inspect", "--escaped", "a\\x4"}, "backslash"},
      {{"sweep", ""}, "prefix"},
      {{"run", "a", "true"}, "NAME -- COMMAND"},
      {{"run", "", "--", "true"}, "name"},
      {{"run", "-w", "-1", "a", "--", "true"}, "duration"},
      {{"run", "-w", "nan", "a", "--", "true"}, "duration"},
      {{"run", "--ttl", "5x", "a", "--", "true"}, "'5x'"},
      {{"run", "--ttl", "1ms", "a", "--", "true"}, "ttl"},
      {{"run", "-E", "256", "a", "--", "true"}, "0 to 255"},
      {{"run", "--read", "--permits", "2", "a", "--", "true"}, "--permits"},
      {{"list", "--url", "http://" + redis.address()}, "http"}};
  redis.reset_calls();
  for (const auto& [arguments, cause] : cases) {
    const auto result = call(arguments);
    EXPECT_EQ(result.status, 64) << cause;
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
  EXPECT_EQ(redis.total_calls(), 0);
}

TEST_F(command_line, no_message_shows_a_password) {
  const server guarded{{.password = "right"}};
  const auto url = "redis://:hunter2@" + guarded.address();
  EXPECT_EQ(call({"list", "--url", url}).status, 77);
  for (const words& arguments :
       std::vector<words>{{"list", "--url", url}, {"list", "--uri=" + url}, {url, "list"}}) {
    EXPECT_THAT(call(arguments).errors, AllOf(HasSubstr("redlatch"), Not(HasSubstr("hunter2"))));
  }
  EXPECT_EQ(call({"list", "--url", guarded.url()}).status, 0);
}

TEST_F(command_line, inspect_shows_a_free_a_held_and_a_wrong_key) {
  EXPECT_EQ(
      call({"inspect", "--json", "job"}).output,
      R"({"name":"job","kind":"none","time_left_ms":null,"waiters":0,"permits":0,"owners":[]})"
      "\n");
  const auto holder = hold({"job"});
  EXPECT_THAT(call({"inspect", "job"}).output,
              AllOf(ContainsRegex("kind: +mutex"), ContainsRegex("time left: [0-9]+ms"),
                    HasSubstr(redis.call({"GET", "job"}).text)));
  redis.call({"RPUSH", "queue", "item"});
  EXPECT_EQ(call({"inspect", "queue"}).status, 65);
  EXPECT_EQ(call({"force-unlock", "queue"}).status, 65);
  EXPECT_TRUE(taken("queue"));
}

TEST_F(command_line, list_shows_the_locks_under_a_prefix) {
  const auto first = hold({"app:a"});
  const auto second = hold({"--read", "app:b"});
  const auto other = hold({"other"});
  redis.call({"SET", "app:data", "1"});
  EXPECT_THAT(call({"list", "app:"}).output,
              MatchesRegex("app:a\tmutex\t[^\n]*\napp:b\tread\t[^\n]*\n"));
  EXPECT_THAT(call({"list"}).output, HasSubstr("other\t"));
  EXPECT_EQ(call({"--json", "list", "--", "-none"}).output, "[]\n");
}

TEST_F(command_line, force_unlock_lets_a_waiter_in_and_ends_the_holder) {
  auto holder = hold({"--ttl", "3s", "job"});
  auto waiter = start({"run", "job", "--", "true"});
  ASSERT_TRUE(has_waiters("job", 1));
  EXPECT_EQ(call({"force-unlock", "job"}).output, "job: unlocked\n");
  EXPECT_EQ(waiter.wait_for(patience), 0);
  EXPECT_EQ(holder.wait_for(patience), 76);
  EXPECT_EQ(call({"force-unlock", "--json", "job"}).output,
            "{\"name\":\"job\",\"unlocked\":false}\n");
}

TEST_F(command_line, sweep_removes_only_when_asked_and_only_locks) {
  hold({"app:stuck"}).kill();
  redis.call({"PERSIST", "app:stuck"});
  redis.call({"SET", "app:data", "1"});
  EXPECT_EQ(call({"sweep", "app:"}).output, "app:stuck\tno expiry\n");
  EXPECT_TRUE(taken("app:stuck"));
  EXPECT_EQ(call({"sweep", "--remove", "--json", "app:"}).output,
            "{\"removed\":true,\"names\":[\"app:stuck\"]}\n");
  EXPECT_FALSE(taken("app:stuck"));
  EXPECT_TRUE(taken("app:data"));
}

TEST_F(command_line, names_are_escaped_and_can_be_given_back) {
  // NUL, a line end, ESC, a backslash, a C1 control, a stray byte and a cut sequence.
  const std::string printed = R"(é"\x00\x0a\x1b\x5c\xc2\x9b\xff\xe2\x80)";
  const auto holder = hold({"--escaped", printed});
  EXPECT_TRUE(taken(std::string{"é\""} + '\0' + "\n\x1b\\\xc2\x9b\xff\xe2\x80"));
  EXPECT_THAT(call({"list"}).output, testing::StartsWith(printed + "\t"));
  EXPECT_THAT(call({"list", "--json"}).output,
              HasSubstr(R"("é\u0022\u0000\u000a\u001b\u005c\u009b\udcff\udce2\udc80")"));
  EXPECT_EQ(call({"force-unlock", "--escaped", printed}).output, printed + ": unlocked\n");
  EXPECT_THAT(call({"\x1b[2J"}).errors, HasSubstr("\\x1b[2J"));
}

}  // namespace
}  // namespace redlatch::test
