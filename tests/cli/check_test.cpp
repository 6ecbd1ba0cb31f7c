#include "fixture.hpp"

namespace redlatch::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST_F(command_line, check_fails_only_for_a_broken_promise) {
  run_result result = call({"check"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.output, "no findings\n");
  EXPECT_EQ(call({"check", "--json"}).output, "[]\n");

  redis.call({"CONFIG", "SET", "maxmemory-policy", "volatile-lru"});
  result = call({"check"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, StartsWith("warning: " + redis.address() + ": maxmemory-policy"));

  redis.call({"CONFIG", "SET", "maxmemory", "64mb"});
  result = call({"check", "--json"});
  EXPECT_EQ(result.status, 78);
  EXPECT_THAT(result.output, StartsWith(R"([{"severity":"error","server":")" + redis.address() +
                                        R"(","text":"maxmemory-policy is volatile-lru)"));
  EXPECT_THAT(result.output, testing::EndsWith("set it to noeviction\"}]\n"));

  EXPECT_EQ(call({"check", "name"}).status, 64);
  redis.kill();
  EXPECT_EQ(call({"check"}).status, 69);
}

TEST_F(command_line, run_with_a_wait_outlasts_a_server_that_has_not_started) {
  redis.kill();
  EXPECT_EQ(call({"run", "a", "--", "true"}).status, 69);
  EXPECT_EQ(call({"run", "--no-wait", "a", "--", "true"}).status, 69);
  EXPECT_EQ(call({"run", "--wait", "100ms", "a", "--", "true"}).status, 69);
  process waiting = start({"run", "--wait", "1m", "a", "--", "echo", "ran"});
  EXPECT_FALSE(waiting.wait_for(std::chrono::milliseconds{300}));
  redis.restart();
  EXPECT_EQ(waiting.wait_for(patience), 0);
  EXPECT_EQ(waiting.output(), "ran\n");
}

TEST_F(command_line, shows_no_secret_of_a_pasted_command_line) {
  for (const words& line : {words{"check", "-a", "s3cret"}, words{"check", "-as3cret"},
                            words{"list", "a", "h,password=s3cret"},
                            words{"check", "--url", "redis-cli -h h -a s3cret"}}) {
    const run_result result = call(line);
    EXPECT_EQ(result.status, 64);
    EXPECT_THAT(result.errors, testing::Not(HasSubstr("s3cret")));
  }
}

}  // namespace
}  // namespace redlatch::test
