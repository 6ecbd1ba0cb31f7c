#include <csignal>
#include <vector>

#include "fixture.hpp"

namespace redlatch::test {
namespace {

using testing::HasSubstr;

words once_for(const std::string& time, const std::string& script = "echo $REDLATCH_ATTEMPT") {
  return {"run", "--once", time, "job", "--", "sh", "-c", script};
}

TEST_F(command_line, once_runs_until_a_command_succeeds) {
  EXPECT_EQ(call(once_for("1h", "exit 3")).status, 3);
  EXPECT_EQ(call({"run", "--once", "1h", "job", "--", "/no/such/command"}).status, 127);
  EXPECT_EQ(call(once_for("1h")).output, "3\n");
  const auto holder = hold({"job"});
  const auto repeat = call(once_for("1h"));
  EXPECT_EQ(repeat.status, 0);
  EXPECT_EQ(repeat.output + repeat.errors, "");
}

TEST_F(command_line, once_runs_again_after_its_time) {
  EXPECT_EQ(call(once_for("100ms")).output, "1\n");
  EXPECT_TRUE(eventually([&] { return redis.keys("*:record:*").empty(); }));
  EXPECT_EQ(call(once_for("100ms")).output, "1\n");
}

TEST_F(command_line, once_passes_a_dead_caller_s_job_to_exactly_one_of_those_that_wait) {
  auto first = hold({"--once", "1h", "--ttl", "2s", "job"});
  EXPECT_TRUE(taken("job"));
  EXPECT_EQ(call({"run", "-n", "--once", "1h", "job", "--", "true"}).status, 75);
  std::vector<process> others;
  others.reserve(3);
  for (int index = 0; index < 3; ++index) {
    others.push_back(start(once_for("1h")));
  }
  first.signal(SIGKILL);
  std::string output;
  for (process& each : others) {
    EXPECT_EQ(each.wait(), 0) << each.errors();
    output += each.output();
  }
  EXPECT_EQ(output, "2\n");
}

TEST_F(command_line, once_ends_the_command_if_either_hold_is_lost) {
  for (const char* key : {"job", "job#once:run"}) {
    auto holder = hold({"--once", "1h", "--ttl", "2s", "job"});
    redis.call({"DEL", key});
    EXPECT_EQ(holder.wait(), 76) << key;
  }
  EXPECT_EQ(call(once_for("1h")).output, "3\n");
}

TEST_F(command_line, once_records_no_success_if_the_lock_was_lost_just_before) {
  auto holder =
      hold({"--once", "1h", "job"}, "trap 'kill $!; exit 0' USR1; sleep 100 & echo ready; wait");
  redis.call({"DEL", "job"});
  holder.signal(SIGUSR1);
  EXPECT_EQ(holder.wait(), 76);
  EXPECT_EQ(call(once_for("1h")).output, "2\n");
}

TEST_F(command_line, once_keeps_the_status_if_its_holds_run_out_after_the_command) {
  auto holder =
      hold({"--url", redis.url() + "?io_timeout=4s", "--once", "1h", "--ttl", "3s", "job"},
           "trap 'kill $!; exit 0' USR1; sleep 100 & echo ready; wait");
  redis.freeze();
  holder.signal(SIGUSR1);
  EXPECT_EQ(holder.wait(), 0);
  EXPECT_THAT(holder.errors(), HasSubstr("the next caller may run it again"));
}

struct lost_claim : command_line {
  /// Stops a `run --once` that waits for the lock "job", until its claim has expired.
  void stall_past_its_claim(process& waiter) const {
    ASSERT_TRUE(has_waiters("job", 1));
    waiter.signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] { return !taken("job#once:run"); }));
    waiter.signal(SIGCONT);
  }
};

TEST_F(lost_claim, makes_once_start_over) {
  auto holder = hold({"job"});
  auto waiter = start({"run", "--once", "1h", "--ttl", "1s", "job", "--", "echo", "ran"});
  ASSERT_NO_FATAL_FAILURE(stall_past_its_claim(waiter));
  holder.signal(SIGTERM);
  EXPECT_EQ(waiter.wait(), 0) << waiter.errors();
  EXPECT_EQ(waiter.output(), "ran\n");
}

// It would wait for the lock that it has just given back.
TEST_F(lost_claim, does_not_make_once_start_over_under_min_hold) {
  auto holder = hold({"job"});
  auto waiter =
      start({"run", "--once", "1h", "--ttl", "1s", "--min-hold", "1h", "job", "--", "true"});
  ASSERT_NO_FATAL_FAILURE(stall_past_its_claim(waiter));
  holder.signal(SIGTERM);
  EXPECT_EQ(waiter.wait_for(patience), 76);
}

TEST_F(command_line, once_needs_a_time) {
  for (const char* time : {"0", "soon", "366d"}) {
    const auto result = call(once_for(time));
    EXPECT_EQ(result.status, 64);
    EXPECT_THAT(result.errors, HasSubstr("--once needs"));
  }
}

}  // namespace
}  // namespace redlatch::test
