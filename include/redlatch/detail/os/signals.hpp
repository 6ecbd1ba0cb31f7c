#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace redlatch::detail {

/// Blocks this thread's signals for a scope. Those that arrive meanwhile are delivered at its end.
/// The signals that a crash raises stay open, so that the program's crash handler still runs.
class blocked_signals {
 public:
  blocked_signals() noexcept : outermost_{!already_blocked()} {
    if (outermost_) {
      sigset_t most{};
      sigfillset(&most);
      for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS}) {
        sigdelset(&most, crash);
      }
      ::pthread_sigmask(SIG_BLOCK, &most, &before_);
      already_blocked() = true;
    }
  }

  blocked_signals(const blocked_signals&) = delete;
  blocked_signals& operator=(const blocked_signals&) = delete;

  ~blocked_signals() {
    if (outermost_) {
      already_blocked() = false;
      ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    }
  }

 private:
  static bool& already_blocked() noexcept {
    thread_local bool blocked = false;
    return blocked;
  }

  bool outermost_;
  sigset_t before_{};
};

}  // namespace redlatch::detail
