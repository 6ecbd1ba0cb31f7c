#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace redlatch::test {

struct process_options {
  /// `NAME=value` entries that add to or override ours; `NAME` alone removes one. For `spawn`.
  std::vector<std::string> environment{};
  /// All of the child's standard input.
  std::string input{};
  /// False lets the child write to our standard output and error.
  bool capture = true;
  /// The path of a terminal, to be the standard streams and the controlling terminal of a new
  /// session. It overrides `input` and `capture`.
  std::string terminal{};
};

/// A child process. It is killed when this object is destroyed or the parent dies in any way.
/// A status is a shell's: the exit code, or 128 plus the number of the fatal signal.
/// One thread at a time may use it.
class process {
 public:
  /// Runs a program, found through `PATH`. Throws if there is none.
  static process spawn(const std::vector<std::string>& argv, const process_options& options = {});
  /// Runs `body` in a forked copy of this process, which then exits with its result and runs no
  /// destructor. An exception is printed and gives status 125.
  static process fork(const std::function<int()>& body, const process_options& options = {});

  process(process&& other) noexcept;
  process& operator=(process&& other) noexcept;
  ~process();

  [[nodiscard]] int pid() const;
  /// True until the child has ended. A paused child is running.
  [[nodiscard]] bool running();
  /// Sends a signal, unless the child has been waited for.
  void signal(int number);
  /// Stops the child, and returns once it has stopped.
  void pause();
  void resume();
  /// Sends SIGKILL and waits.
  void kill();
  /// Waits for the end, and returns the status.
  int wait();
  /// The status, or nothing if the child outlives `timeout`.
  std::optional<int> wait_for(std::chrono::nanoseconds timeout);

  /// What the child has written to its standard output so far.
  [[nodiscard]] std::string output() const;
  /// The same for its standard error.
  [[nodiscard]] std::string errors() const;

 private:
  struct state;
  explicit process(std::unique_ptr<state> started);
  std::unique_ptr<state> state_;
};

/// What a finished program left.
struct run_result {
  int status = 0;
  std::string output{};
  std::string errors{};
};

/// Runs a program to its end.
run_result run_program(const std::vector<std::string>& argv, const process_options& options = {});

}  // namespace redlatch::test
