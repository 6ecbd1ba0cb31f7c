#pragma once

#include <chrono>
#include <csignal>

namespace cli {

/// The kernel sends these to a process group if one of its members needs the terminal.
constexpr bool asks_for_terminal(int number) noexcept {
  return number == SIGTTIN || number == SIGTTOU;
}

/// Blocks the signals that `run` acts on, and hands them out one by one. It must be made before
/// any thread is. Signals that the caller ignores, as nohup does, stay ignored.
class signal_queue {
 public:
  signal_queue();

  /// The next signal, or 0 if none comes within `timeout`.
  [[nodiscard]] int next(std::chrono::nanoseconds timeout = std::chrono::hours{1}) const;
  /// Makes `next` return SIGCHLD, which means only "look again". Any thread may call it.
  static void wake() noexcept;
  /// Stops this process or, with `whole_group`, its process group, as Ctrl-Z does. Returns when it
  /// is continued.
  static void suspend(bool whole_group);
  /// For a forked child: puts the original mask back.
  void restore() const;

 private:
  sigset_t taken_{};
  sigset_t original_{};
};

}  // namespace cli
