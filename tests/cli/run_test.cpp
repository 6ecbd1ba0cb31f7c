#include <csignal>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <vector>

#include "fixture.hpp"
#include "support/deployment.hpp"
#include "support/proxy.hpp"

namespace redlatch::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

/// Whether a process has ended, even if nobody has waited for it.
bool has_ended(int pid) {
  try {
    const std::string status = read_file("/proc/" + std::to_string(pid) + "/stat");
    return status.empty() || status.at(status.rfind(')') + 2) == 'Z';
  } catch (const std::system_error&) {
    return true;
  }
}

/// The child of this process that is named `lock-guard`, or 0.
int guard_of(int parent) {
  for (const auto& entry : std::filesystem::directory_iterator{"/proc"}) {
    int pid = 0;
    std::string name;
    char state = 0;
    int its_parent = 0;
    std::ifstream{entry.path() / "stat"} >> pid >> name >> state >> its_parent;
    if (name == "(lock-guard)" && its_parent == parent) {
      return pid;
    }
  }
  return 0;
}

bool ends(int pid) {
  return eventually([&] { return has_ended(pid); });
}

TEST_F(command_line, run_passes_on_streams_arguments_and_status) {
  const auto result =
      call({"run", "job", "--", "sh", "-c", R"(cat; echo "$1" >&2; exit 7)", "sh", "--help; $x"},
           {.input = "in\n"});
  EXPECT_EQ(result.status, 7);
  EXPECT_EQ(result.output, "in\n");
  EXPECT_EQ(result.errors, "--help; $x\n");
  EXPECT_FALSE(taken("job"));
  EXPECT_EQ(call({"run", "job", "--", "sh", "-c", "kill -USR1 $$"}).status, 128 + SIGUSR1);
}

TEST_F(command_line, run_gives_the_token_and_a_rising_fence) {
  const words print{"run", "job", "--", "printenv", "REDLATCH_FENCE"};
  const auto first = std::stoull(call(print).output);
  EXPECT_GT(std::stoull(call(print).output), first);
  const auto holder = hold({"job"}, R"(echo "$REDLATCH_NAME $REDLATCH_TOKEN"; exec sleep 100)");
  EXPECT_EQ(holder.output(), "job " + redis.call({"GET", "job"}).text + "\n");
}

TEST_F(command_line, run_without_a_fence_hides_an_inherited_one) {
  const auto result = call({"run", "--url", redis.url("scripting=false"), "job", "--", "sh", "-c",
                            "echo ${REDLATCH_FENCE-none}"},
                           {.environment = {"REDLATCH_FENCE=1"}});
  EXPECT_EQ(result.output, "none\n") << result.errors;
}

TEST_F(command_line, run_tells_busy_from_unavailable) {
  const auto holder = hold({"job"});
  const auto busy = call({"run", "--wait", "700ms", "job", "--", "echo", "ran"});
  EXPECT_EQ(busy.status, 75);
  EXPECT_EQ(busy.output, "");
  EXPECT_THAT(busy.errors, HasSubstr("busy"));
  const auto quiet = call({"run", "-n", "-E", "0", "job", "--", "echo", "ran"});
  EXPECT_EQ(quiet.status, 0);
  EXPECT_EQ(quiet.output + quiet.errors, "");

  redis.kill();
  const auto down = call({"run", "--json", "job", "--", "echo", "ran"});
  EXPECT_EQ(down.status, 69);
  EXPECT_EQ(down.output, "");
  EXPECT_THAT(down.errors, HasSubstr(R"({"error":"unavailable")"));
}

TEST_F(command_line, run_releases_when_the_command_cannot_start) {
  const temp_dir directory;
  EXPECT_EQ(call({"run", "job", "--", directory.file("absent")}).status, 127);
  EXPECT_EQ(call({"run", "job", "--", directory.path()}).status, 126);
  EXPECT_FALSE(taken("job"));
}

TEST_F(command_line, run_makes_commands_take_turns) {
  const temp_dir directory;
  const auto counter = directory.file("counter");
  write_file(counter, "0");
  std::vector<process> runs;
  runs.reserve(6);
  while (runs.size() < 6) {
    runs.push_back(start({"run", "job", "--", "sh", "-c",
                          R"(n=$(cat "$0"); sleep 0.05; echo $((n + 1)) >"$0")", counter}));
  }
  for (auto& each : runs) {
    EXPECT_EQ(each.wait_for(patience), 0) << each.errors();
  }
  EXPECT_EQ(read_file(counter), "6\n");
}

TEST_F(command_line, run_keeps_the_lock_for_the_minimum_hold) {
  const words tick{"run", "-n", "--min-hold", "1m", "job", "--", "true"};
  EXPECT_EQ(call(tick).status, 0);
  EXPECT_EQ(call(tick).status, 75);
}

TEST_F(command_line, run_takes_read_locks_and_permits) {
  const auto reader = hold({"--read", "data"});
  EXPECT_EQ(call({"run", "-n", "--read", "data", "--", "true"}).status, 0);
  EXPECT_EQ(call({"run", "-n", "--write", "data", "--", "true"}).status, 75);
  const auto first = hold({"--permits=2", "pool"});
  const auto second = hold({"--permits=2", "pool"});
  EXPECT_EQ(call({"run", "-n", "--permits=2", "pool", "--", "true"}).status, 75);
}

TEST_F(command_line, run_forwards_signals) {
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2}) {
    auto holder = hold({"job"}, "trap 'exit 9' " + std::to_string(number) +
                                    "; echo ready; while :; do sleep 0.05; done");
    holder.signal(number);
    EXPECT_EQ(holder.wait_for(patience), 9) << number;
    EXPECT_FALSE(taken("job"));
  }
}

/// A shell line that runs a worker, which prints the shell's process id. After a signal the worker
/// says so, works on until its file in `directory` is removed, and then makes `done` there.
std::string slow_worker(const temp_dir& directory) {
  write_file(directory.file("worker"), R"(
    trap 'echo stopping; while [ -e worker ]; do sleep 0.02; done; touch done; exit' HUP INT TERM USR1
    echo $PPID
    while :; do sleep 0.02; done)");
  return "cd '" + directory.path() + "'; sh worker";
}

TEST_F(command_line, run_holds_the_lock_after_a_signal_until_the_group_has_ended) {
  // The signal goes to redlatch or, as from a terminal, straight to the command's group.
  for (const auto& [number, direct] :
       {std::pair{SIGTERM, false}, {SIGHUP, false}, {SIGUSR1, false}, {SIGTERM, true}}) {
    const temp_dir directory;
    auto holder = hold({"job"}, slow_worker(directory) + "; echo");
    const int shell = std::stoi(holder.output());
    auto next = start({"run", "job", "--", "test", "-e", directory.file("done")});
    ASSERT_TRUE(has_waiters("job", 1));
    ::kill(direct ? -shell : holder.pid(), number);
    ASSERT_TRUE(ends(shell));
    ASSERT_TRUE(eventually([&] { return holder.output().ends_with("stopping\n"); }));
    EXPECT_EQ(holder.wait_for(std::chrono::milliseconds{200}), std::nullopt) << number;

    std::filesystem::remove(directory.file("worker"));
    EXPECT_EQ(holder.wait_for(patience), 128 + number);
    EXPECT_EQ(next.wait_for(patience), 0) << "it ran before the worker was done";
  }
}

TEST_F(command_line, run_still_passes_on_signals_and_losses_while_the_group_ends) {
  for (const bool lose : {false, true}) {
    auto holder =
        hold({"--ttl", "3s", "--grace", "0", "job"},
             R"(trap 'exit 3' TERM; sh -c 'trap "" TERM; echo $PPID $$; exec sleep 100' & wait)");
    const std::string ids = holder.output();
    const int worker = std::stoi(ids.substr(ids.find(' ')));
    holder.signal(SIGTERM);
    ASSERT_TRUE(ends(std::stoi(ids)));
    if (lose) {
      redis.call({"DEL", "job"});
    } else {
      holder.signal(SIGHUP);
    }
    EXPECT_EQ(holder.wait_for(patience), lose ? 76 : 3);
    EXPECT_TRUE(ends(worker));
  }
}

TEST_F(command_line, run_does_not_wait_for_what_an_uninterrupted_command_leaves_behind) {
  const auto result = call({"run", "job", "--", "sh", "-c", "sleep 100 & echo $!"});
  const int left = std::stoi(result.output);
  EXPECT_EQ(result.status, 0);
  EXPECT_FALSE(has_ended(left));
  ::kill(left, SIGKILL);
}

TEST_F(command_line, run_leaves_the_queue_on_a_signal) {
  const auto holder = hold({"job"});
  auto waiter = start({"run", "job", "--", "echo", "ran"});
  ASSERT_TRUE(has_waiters("job", 1));
  waiter.signal(SIGTERM);
  EXPECT_EQ(waiter.wait_for(patience), 128 + SIGTERM);
  EXPECT_EQ(waiter.output(), "");
  EXPECT_THAT(call({"inspect", "job"}).output, HasSubstr("waiters:   0"));
}

TEST_F(command_line, run_ends_the_whole_group_when_the_lock_is_lost) {
  // The grandchild ignores SIGTERM and outlives its parent.
  auto holder = hold({"--ttl", "3s", "--grace", "1s", "job"},
                     R"(trap 'echo asked; exit' TERM
                        sh -c 'trap "" TERM; echo $$; exec sleep 100' & wait)");
  const int grandchild = std::stoi(holder.output());
  redis.call({"DEL", "job"});
  EXPECT_EQ(holder.wait_for(patience), 76);
  EXPECT_THAT(holder.output(), HasSubstr("asked"));
  EXPECT_THAT(holder.errors(), HasSubstr("lost"));
  EXPECT_TRUE(ends(grandchild));
}

TEST_F(command_line, run_ends_the_command_when_the_server_hangs) {
  auto holder = hold({"--ttl", "2s", "job"});
  redis.freeze();
  EXPECT_EQ(holder.wait_for(patience), 76);
  EXPECT_TRUE(ends(std::stoi(holder.output())));
}

TEST_F(command_line, run_reports_a_loss_that_only_the_release_finds) {
  auto holder = hold({"job"});
  redis.call({"DEL", "job"});
  holder.signal(SIGTERM);
  EXPECT_EQ(holder.wait_for(patience), 76);
}

TEST_F(command_line, run_takes_the_group_with_it_when_killed) {
  auto holder = hold({"job"}, "sleep 100 & echo $!; wait");
  holder.kill();
  EXPECT_TRUE(ends(std::stoi(holder.output())));
}

TEST_F(command_line, run_asks_for_its_fence_as_a_part_of_the_wait) {
  proxy wire{redis.port()};
  wire.drop_reply_to("#redlatch:fence");
  const auto result = call({"run", "--url", wire.url("io_timeout=1s"), "--wait", "1m", "job", "--",
                            "sh", "-c", "echo $REDLATCH_FENCE"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_GT(result.output.size(), 10U);
  EXPECT_FALSE(wire.armed());
}

TEST_F(command_line, run_takes_the_command_with_it_even_if_its_guard_is_killed_first) {
  auto holder = hold({"job"}, "echo $PPID $$; exec sleep 100");
  const std::string ids = holder.output();
  int guard = 0;
  ASSERT_TRUE(eventually([&] { return (guard = guard_of(std::stoi(ids))) != 0; }));
  ::kill(guard, SIGKILL);
  ASSERT_TRUE(ends(guard));
  holder.kill();
  EXPECT_TRUE(ends(std::stoi(ids.substr(ids.find(' ')))));
}

TEST_F(command_line, run_works_on_redlock) {
  const deployment nodes{{.shape = topology::redlock}};
  const auto result =
      call({"run", "--url", nodes.url(), "job", "--", "printenv", "REDLATCH_FENCE"});
  EXPECT_THAT(result.output, MatchesRegex("[0-9]+\n")) << result.errors;
}

}  // namespace
}  // namespace redlatch::test
