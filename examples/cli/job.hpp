#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "signals.hpp"

namespace cli {

/// A command that runs in a process group of its own, so that all of it can be ended. The group is
/// killed if this process dies first, even by SIGKILL.
class job {
 public:
  /// Throws a `failure` if the command cannot be started.
  job(std::vector<std::string> command, std::vector<std::string> environment,
      const signal_queue& signals);
  job(const job&) = delete;
  job& operator=(const job&) = delete;
  ~job();

  /// Takes note of whether the command has ended or stopped, without waiting. If the user has
  /// suspended it, this process stops as well, and returns once it is continued.
  void update();
  /// The exit status, or 128 plus the signal, once the job has ended. It ends with the command or,
  /// if a signal has interrupted that, with the last process of the group.
  [[nodiscard]] std::optional<int> status() const;
  /// The longest time to wait for SIGCHLD before the next `update`.
  [[nodiscard]] std::chrono::milliseconds update_interval() const;
  /// Lets the command go on if `update` found it suspended.
  void resume();
  /// Acts on a signal that this process has received. Most are passed on to the group.
  void on_signal(int number);
  /// Sends SIGTERM, and SIGKILL to whatever is left after `grace`.
  void end(std::chrono::milliseconds grace);

 private:
  void start(char* const* words, char* const* environment);
  void start_guard();
  void clean_up() noexcept;
  void signal(int number) const;
  [[nodiscard]] bool group_exists() const;
  int reap();
  void on_stop(int cause);
  void suspend(bool in_foreground) const;
  [[nodiscard]] bool has_terminal(pid_t group) const;
  void move_terminal(pid_t from, pid_t to) const;

  const signal_queue& signals_;
  pid_t group_ = -1;   // Also the command's process id.
  pid_t guard_ = -1;   // A process that kills the group if this one dies.
  int lifeline_ = -1;  // The guard acts when this closes.
  int terminal_ = -1;
  bool wants_terminal_ = false;
  bool suspended_ = false;
  bool waits_for_terminal_ = false;  // It is suspended, but this process goes on.
  bool interrupted_ = false;
  std::optional<int> status_;  // Of the command itself.
};

}  // namespace cli
