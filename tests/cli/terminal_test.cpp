// `redlatch run` under a terminal and a shell.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "fixture.hpp"
#include "support/files.hpp"

namespace redlatch::test {
namespace {

/// The user's side of a terminal.
class terminal {
 public:
  terminal() {
    check_errno(::unlockpt(master_.get()) == 0 &&
                    ::ptsname_r(master_.get(), path_.data(), path_.size()) == 0,
                "opening a terminal");
  }

  [[nodiscard]] std::string path() const { return path_.data(); }
  [[nodiscard]] const std::string& screen() const { return screen_; }

  void type(const std::string& keys) const {
    check_errno(::write(master_.get(), keys.data(), keys.size()) > 0, "typing");
  }

  /// Waits for `text` to appear after the last text that was waited for.
  bool shows(const std::string& text) {
    return eventually([&] {
      std::array<char, 4096> buffer{};
      if (const auto size = ::read(master_.get(), buffer.data(), buffer.size()); size > 0) {
        screen_.append(buffer.data(), static_cast<std::size_t>(size));
      }
      const auto found = screen_.find(text, seen_);
      seen_ = found == std::string::npos ? seen_ : found;
      return found != std::string::npos;
    });
  }

 private:
  descriptor master_{::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
  std::array<char, 64> path_{};
  std::string screen_;
  std::size_t seen_ = 0;
};

process start_shell(const terminal& user, const server& redis) {
  return process::spawn(
      {"bash", "--norc", "--noediting", "-i"},
      {.environment = {"REDIS_URL=" + redis.url(), "CLI=" REDLATCH_CLI, "LC_ALL=C", "HISTFILE="},
       .terminal = user.path()});
}

TEST_F(command_line, run_lends_the_terminal_and_takes_it_back) {
  // Through the pipe, the command gets the terminal only when it reads.
  for (const std::string pipe : {"", "| cat"}) {
    terminal user;
    auto script = process::spawn(
        {"sh", "-c",
         R"("$0" run job -- sh -c 'read a; echo "<$a>"' )" + pipe + R"(; read b; echo "<$b>")",
         REDLATCH_CLI},
        {.environment = {"REDIS_URL=" + redis.url()}, .terminal = user.path()});
    user.type("one\ntwo\n");
    EXPECT_TRUE(user.shows("<one>") && user.shows("<two>")) << user.screen();
    EXPECT_EQ(script.wait_for(patience), 0);
  }
}

TEST_F(command_line, run_is_suspended_resumed_and_interrupted_from_a_shell) {
  terminal user;
  const auto shell = start_shell(user, redis);
  const auto start_and_suspend = [&](const std::string& name, const std::string& ttl) {
    user.type(R"("$CLI" run --ttl )" + ttl + " " + name + " -- sed -u 's/.*/<&>/'\n" + name + "\n");
    ASSERT_TRUE(user.shows("<" + name + ">")) << user.screen();
    user.type("\x1a");
    ASSERT_TRUE(user.shows("Stopped")) << user.screen();
    user.type("echo " + name + "=$?\n");
    ASSERT_TRUE(user.shows(name + "=148")) << user.screen();
  };

  start_and_suspend("kept", "1m");
  user.type("fg\nagain\n");
  ASSERT_TRUE(user.shows("<again>")) << user.screen();
  user.type("\x03");
  ASSERT_TRUE(eventually([&] { return !taken("kept"); }));
  user.type("echo kept=$?\n");
  ASSERT_TRUE(user.shows("kept=130")) << user.screen();

  start_and_suspend("lapsed", "2s");
  ASSERT_TRUE(eventually([&] { return !taken("lapsed"); }));
  user.type("fg; echo lapsed=$?\n");
  EXPECT_TRUE(user.shows("lapsed=76")) << user.screen();
}

TEST_F(command_line, run_gives_the_terminal_back_to_a_pager_and_goes_on_renewing) {
  terminal user;
  const auto shell = start_shell(user, redis);
  user.type(R"("$CLI" run --ttl 3s job -- sh -c 'read a; echo "$a"; exec sleep 100' | )"
            R"(sh -c 'read a; read b </dev/tty; echo "<$a $b>"; exec cat')"
            "\none\ntwo\n");
  EXPECT_TRUE(user.shows("<one two>")) << user.screen();
  const long long renewed = redis.calls("pexpire");
  EXPECT_TRUE(eventually([&] { return redis.calls("pexpire") > renewed; }));
  user.type("\x03");
  EXPECT_TRUE(eventually([&] { return !taken("job"); }));
}

TEST_F(command_line, runs_of_one_script_take_turns_at_the_terminal) {
  terminal user;
  const auto shell = start_shell(user, redis);
  user.type(R"(printf 'a\nb\n' | xargs -P2 -I% "$CLI" run % -- )"
            R"(sh -c 'read word </dev/tty; echo "<$word>"'; echo "ended=$?")"
            "\n");
  ASSERT_TRUE(eventually([&] { return taken("a") && taken("b"); }));
  user.type("one\ntwo\n");
  EXPECT_TRUE(user.shows("<one>") && user.shows("<two>") && user.shows("ended=0")) << user.screen();
}

// A script in the background, whose command prompts.
constexpr const char* prompt_in_background =
    R"(sh -c '"$CLI" run --ttl 2s job -- sh -c "read word </dev/tty"; true' &)"
    "\n";

TEST_F(command_line, run_does_not_wait_for_the_terminal_after_a_logout) {
  const terminal user;
  auto shell = start_shell(user, redis);
  user.type(prompt_in_background);
  ASSERT_TRUE(eventually([&] { return redis.calls("pexpire") > 0; }));
  user.type("exit\n");
  ASSERT_TRUE(shell.wait_for(patience));
  EXPECT_TRUE(eventually([&] { return !taken("job"); }));
}

TEST_F(command_line, run_can_be_suspended_while_it_waits_for_the_terminal) {
  terminal user;
  const auto shell = start_shell(user, redis);
  user.type(prompt_in_background);
  ASSERT_TRUE(eventually([&] { return redis.calls("pexpire") > 0; }));
  user.type("kill -TSTP %1\n");
  EXPECT_TRUE(eventually([&] { return !taken("job"); }));
  user.type("fg; echo \"ended=$?\"\n");
  EXPECT_TRUE(user.shows("ended=0")) << user.screen();
}

TEST_F(command_line, run_suspends_the_whole_group_while_it_waits_for_the_terminal) {
  const terminal user;
  const temp_dir directory;
  const std::string script = directory.file("script");
  // The attempt to read does not stop this child of the command.
  write_file(script,
             R"(trap "" TTIN; sleep 60 & echo $! >"$0.pid"; trap - TTIN; read a </dev/tty)");
  const auto shell = start_shell(user, redis);
  user.type(R"(sh -c '"$CLI" run --ttl 2s job -- sh "$0"; true' )" + script + " &\n");
  ASSERT_TRUE(eventually([&] { return redis.calls("pexpire") > 0; }));
  user.type("kill -TSTP %1\n");
  ASSERT_TRUE(eventually([&] { return !taken("job"); }));
  const int child = std::stoi(read_file(script + ".pid"));
  EXPECT_THAT(read_file("/proc/" + std::to_string(child) + "/stat"), testing::HasSubstr(") T "));
  user.type("fg\n");
}

}  // namespace
}  // namespace redlatch::test
