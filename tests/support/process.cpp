#include "support/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <future>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "support/eventually.hpp"
#include "support/files.hpp"

namespace redlatch::test {
namespace {

constexpr int child_failed = 125;

descriptor memory_file(const std::string& content = {}) {
  descriptor file{::memfd_create("stream", MFD_CLOEXEC)};
  check_errno(file && ::pwrite(file.get(), content.data(), content.size(), 0) >= 0, "memfd");
  // Keeps the lines of a child and of its own children from overwriting each other.
  ::fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string content_of(const descriptor& file) {
  return file ? read_file("/proc/self/fd/" + std::to_string(file.get())) : std::string{};
}

std::string find_program(const std::string& name) {
  const bool has_directory = name.find('/') != std::string::npos;
  if (has_directory && ::access(name.c_str(), X_OK) == 0) {
    return name;
  }
  std::istringstream directories{has_directory ? "" : environment("PATH", "/usr/bin:/bin")};
  for (std::string path; std::getline(directories, path, ':');) {
    path += "/" + name;
    if (::access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  throw std::runtime_error{"cannot find the program " + name};
}

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  for (const auto& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + "=";
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(prefix); });
    if (change.starts_with(prefix)) {
      entries.push_back(change);
    }
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) {
    pointers[i] = words[i].data();
  }
  return pointers;
}

void flush_streams() {
  std::cout.flush();
  static_cast<void>(std::fflush(stdout));
}

}  // namespace

struct process::state {
  pid_t parent = ::getpid();
  pid_t pid = -1;
  std::optional<int> status;
  descriptor input;
  descriptor output;
  descriptor errors;
  std::promise<void> finished;  // Its destruction ends the thread that forked, if there is one.

  state() = default;
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state() {
    if (pid > 0 && !status && ::getpid() == parent) {
      ::kill(pid, SIGKILL);
      reap(0);
    }
  }

  void reap(int flags) {
    while (!status) {
      int raw = 0;
      const pid_t reaped = ::waitpid(pid, &raw, flags);
      if (reaped == pid) {
        status = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
      } else if (reaped == 0) {
        return;
      } else if (errno != EINTR) {
        status = child_failed;
      }
    }
  }

  void redirect(const std::string& terminal) const {
    if (!terminal.empty()) {
      ::setsid();
      const descriptor device{::open(terminal.c_str(), O_RDWR)};
      if (device.get() < 0) {
        ::_exit(child_failed);
      }
      for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        ::dup2(device.get(), stream);
      }
      return;
    }
    ::dup2(input.get(), STDIN_FILENO);
    if (output) {
      ::dup2(output.get(), STDOUT_FILENO);
      ::dup2(errors.get(), STDERR_FILENO);
    }
  }

  [[nodiscard]] pid_t fork_here(const std::function<int()>& body,
                                const std::string& terminal) const {
    const pid_t child = ::fork();
    if (child != 0) {
      return child;
    }
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) {
      ::_exit(child_failed);
    }
    redirect(terminal);
    ::_exit(body());
  }

  void start(const std::function<int()>& body, const process_options& options) {
    input = memory_file(options.input);
    if (options.capture) {
      output = memory_file();
      errors = memory_file();
    }
    if (::gettid() == parent) {
      pid = fork_here(body, options.terminal);
    } else {
      // The death signal comes when the thread that forked ends, so that thread has to stay.
      std::promise<pid_t> forked;
      auto result = forked.get_future();
      std::thread{[&, forked = std::move(forked), end = finished.get_future()]() mutable {
        forked.set_value(fork_here(body, options.terminal));
        end.wait();
      }}.detach();
      pid = result.get();
    }
    check_errno(pid > 0, "fork");
  }
};

process process::spawn(const std::vector<std::string>& argv, const process_options& options) {
  // The child of a threaded program must not allocate, so everything is prepared here.
  const std::string program = find_program(argv.at(0));
  auto words = argv;
  auto entries = environment_with(options.environment);
  const auto word_pointers = pointers_to(words);
  const auto entry_pointers = pointers_to(entries);
  auto child = std::make_unique<state>();
  child->start(
      [&] {
        // A shell starts its background jobs with these ignored, and exec would pass that on.
        for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU}) {
          static_cast<void>(std::signal(number, SIG_DFL));
        }
        ::execve(program.c_str(), word_pointers.data(), entry_pointers.data());
        return child_failed;
      },
      options);
  return process{std::move(child)};
}

process process::fork(const std::function<int()>& body, const process_options& options) {
  flush_streams();
  auto child = std::make_unique<state>();
  child->start(
      [&] {
        int status = child_failed;
        try {
          status = body();
        } catch (const std::exception& failure) {
          std::cerr << failure.what() << '\n';
        } catch (...) {
          std::cerr << "unknown exception\n";
        }
        flush_streams();
        return status;
      },
      options);
  return process{std::move(child)};
}

process::process(std::unique_ptr<state> started) : state_{std::move(started)} {}
process::process(process&& other) noexcept = default;
process& process::operator=(process&& other) noexcept = default;
process::~process() = default;

int process::pid() const { return state_->pid; }

bool process::running() {
  state_->reap(WNOHANG);
  return !state_->status;
}

void process::signal(int number) {
  if (!state_->status) {
    ::kill(state_->pid, number);
  }
}

void process::pause() {
  signal(SIGSTOP);
  siginfo_t info{};
  while (!state_->status &&
         ::waitid(P_PID, static_cast<id_t>(pid()), &info, WSTOPPED | WEXITED | WNOWAIT) != 0 &&
         errno == EINTR) {
  }
}

void process::resume() { signal(SIGCONT); }

void process::kill() {
  signal(SIGKILL);
  wait();
}

int process::wait() {
  state_->reap(0);
  return state_->status.value_or(child_failed);
}

std::optional<int> process::wait_for(std::chrono::nanoseconds timeout) {
  return eventually([&] { return !running(); }, timeout) ? state_->status : std::nullopt;
}

std::string process::output() const { return content_of(state_->output); }
std::string process::errors() const { return content_of(state_->errors); }

run_result run_program(const std::vector<std::string>& argv, const process_options& options) {
  auto child = process::spawn(argv, options);
  const int status = child.wait();
  return {status, child.output(), child.errors()};
}

}  // namespace redlatch::test
