#include "job.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "failure.hpp"

namespace cli {
namespace {

// No SIGCHLD comes for a process of the group whose parent has left the group.
constexpr std::chrono::milliseconds group_poll_interval{10};

void check(bool ok, const char* what) {
  if (!ok) {
    throw std::system_error{errno, std::generic_category(), what};
  }
}

std::array<int, 2> make_pipe() {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC) == 0, "cannot make a pipe");
  return ends;
}

bool send_number(int pipe, int number) { return ::write(pipe, &number, sizeof number) > 0; }

/// Waits for a number. 0 if the pipe closes first.
int receive_number(int pipe) {
  int number = 0;
  return ::read(pipe, &number, sizeof number) > 0 ? number : 0;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (auto& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

job::job(std::vector<std::string> command, std::vector<std::string> environment,
         const signal_queue& signals)
    : signals_{signals},
      terminal_{::open("/dev/tty", O_RDWR | O_CLOEXEC)},
      // In a pipeline a pager may need the terminal, so the command gets it only when it asks.
      wants_terminal_{::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0} {
  try {
    // If a container's first process never waits for orphans, they stay in the group for ever, so
    // we adopt them.
    check(::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "cannot adopt the command's processes");
    start_guard();
    start(pointers_to(command).data(), pointers_to(environment).data());
  } catch (...) {
    clean_up();
    throw;
  }
}

job::~job() { clean_up(); }

void job::start_guard() {
  const auto [reading, writing] = make_pipe();
  lifeline_ = writing;
  guard_ = ::fork();
  if (guard_ == 0) {
    ::setsid();                          // Out of reach of what is sent to our own group.
    ::prctl(PR_SET_NAME, "lock-guard");  // And of what kills us by name.
    ::close(writing);
    const pid_t group = receive_number(reading);
    if (group > 0 && receive_number(reading) == 0) {
      ::kill(-group, SIGKILL);
    }
    ::_exit(0);
  }
  ::close(reading);
  check(guard_ > 0, "cannot start a process");
}

void job::start(char* const* words, char* const* environment) {
  const auto [reading, writing] = make_pipe();
  const pid_t ours = ::getpgrp();
  group_ = ::fork();
  if (group_ == 0) {
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // In case the guard is killed too.
    if (wants_terminal_) {
      move_terminal(ours, ::getpid());
    }
    if (send_number(lifeline_, ::getpid())) {
      signals_.restore();
      ::execvpe(words[0], words, environment);
    }
    send_number(writing, errno);
    ::_exit(cannot_execute.status);
  }
  int error = group_ < 0 ? errno : 0;
  ::close(writing);
  error = error != 0 ? error : receive_number(reading);
  ::close(reading);
  if (error != 0) {
    throw failure{
        error == ENOENT ? not_found : cannot_execute,
        std::string{"cannot run "} + words[0] + ": " + std::generic_category().message(error)};
  }
}

void job::clean_up() noexcept {
  if (group_ > 0) {
    if (!status()) {
      signal(SIGKILL);
      ::waitpid(group_, nullptr, 0);
    }
    move_terminal(group_, ::getpgrp());
  }
  if (guard_ > 0) {
    ::kill(guard_, SIGKILL);
    ::waitpid(guard_, nullptr, 0);
  }
  ::close(lifeline_);
  ::close(terminal_);
}

bool job::has_terminal(pid_t group) const { return ::tcgetpgrp(terminal_) == group; }

void job::move_terminal(pid_t from, pid_t to) const {
  if (has_terminal(from)) {
    ::tcsetpgrp(terminal_, to);
  }
}

void job::signal(int number) const { ::kill(-group_, number); }

bool job::group_exists() const { return ::kill(-group_, 0) == 0 || errno == EPERM; }

void job::on_signal(int number) {
  if (asks_for_terminal(number)) {
    // Another program of our pipeline, such as a pager. The command can ask for it back.
    if (has_terminal(group_)) {
      wants_terminal_ = false;
      move_terminal(group_, ::getpgrp());
      ::kill(0, SIGCONT);
    }
    return;
  }
  if (number == SIGTSTP && waits_for_terminal_) {
    suspend(false);  // The command has stopped already, so no stop of it would follow.
    return;
  }
  waits_for_terminal_ = false;  // It must run to get the signal.
  interrupted_ = interrupted_ || (number != SIGWINCH && number != SIGTSTP);
  signal(number);
}

// If a signal ends a shell, its children may still be finishing their work, so we wait for them.
std::optional<int> job::status() const {
  return interrupted_ && group_exists() ? std::nullopt : status_;
}

std::chrono::milliseconds job::update_interval() const {
  return status_ || waits_for_terminal_ ? group_poll_interval : std::chrono::hours{1};
}

// Collects the children that have ended. Returns the signal that has stopped the job, or 0.
int job::reap() {
  int stopped_by = 0;
  int state = 0;
  for (pid_t child = 0; (child = ::waitpid(-1, &state, WNOHANG | WUNTRACED)) > 0;) {
    if (WIFSTOPPED(state)) {
      if (status_ ? ::getpgid(child) == group_ : child == group_) {
        stopped_by = WSTOPSIG(state);
      }
    } else if (child == group_) {
      status_ = WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
      // Ctrl-C and `kill` can reach the command without passing through us.
      interrupted_ = interrupted_ || (*status_ > 128 && *status_ < 128 + NSIG);
    } else if (child == guard_) {
      guard_ = -1;
    }
  }
  return stopped_by;
}

void job::update() {
  if (const int cause = reap(); cause != 0) {
    on_stop(cause);
  }
}

void job::on_stop(int cause) {
  const bool in_foreground = has_terminal(group_);
  if (cause == SIGSTOP && !in_foreground) {
    return;  // Whoever stopped it will continue it, and it keeps the lock meanwhile.
  }
  suspended_ = true;
  if (asks_for_terminal(cause)) {
    wants_terminal_ = true;
    // A parent in our own group, such as a script or xargs, would never continue us.
    waits_for_terminal_ = ::getpgid(::getppid()) == ::getpgrp();
    if (waits_for_terminal_ || has_terminal(::getpgrp())) {
      return;
    }
  }
  suspend(in_foreground);
}

void job::suspend(bool in_foreground) const {
  signal(SIGSTOP);  // Nothing in the group may work on while nobody renews the lock.
  move_terminal(group_, ::getpgrp());
  signal_queue::suspend(in_foreground);
}

void job::resume() {
  // After a logout the terminal never comes. The kernel hangs up on a stopped command then, too.
  if (waits_for_terminal_ && ::tcgetpgrp(terminal_) < 0) {
    on_signal(SIGHUP);
  }
  waits_for_terminal_ = waits_for_terminal_ && !has_terminal(::getpgrp());
  if (suspended_ && !waits_for_terminal_) {
    suspended_ = false;
    if (wants_terminal_) {
      move_terminal(::getpgrp(), group_);
    }
    signal(SIGCONT);
  }
}

void job::end(std::chrono::milliseconds grace) {
  // A suspended command is not woken: the lock may have had other holders for hours.
  if (!suspended_ && grace.count() > 0) {
    signal(SIGTERM);
    const auto deadline = std::chrono::steady_clock::now() + grace;
    while (group_exists() && std::chrono::steady_clock::now() < deadline) {
      static_cast<void>(signals_.next(group_poll_interval));
      reap();
    }
  }
  signal(SIGKILL);
}

}  // namespace cli
