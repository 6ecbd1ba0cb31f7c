#include "signals.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>

namespace cli {

signal_queue::signal_queue() {
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // Ignored, it would discard exit statuses.
  sigemptyset(&taken_);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP,
                           SIGTTIN, SIGTTOU, SIGWINCH}) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) {
      sigaddset(&taken_, number);
    }
  }
  // Neither the terminal nor a closed standard error may stop the process that renews the lock.
  sigset_t blocked = taken_;
  sigaddset(&blocked, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &blocked, &original_);
}

int signal_queue::next(std::chrono::nanoseconds timeout) const {
  constexpr std::chrono::seconds second{1};
  const timespec limit{timeout / second, (timeout % second).count()};
  return std::max(::sigtimedwait(&taken_, nullptr, &limit), 0);
}

void signal_queue::wake() noexcept { ::kill(::getpid(), SIGCHLD); }

void signal_queue::suspend(bool whole_group) {
  // Not SIGSTOP: where there is no shell to continue us, the kernel discards only SIGTSTP.
  sigset_t stop{};
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  ::kill(whole_group ? 0 : ::getpid(), SIGTSTP);
  ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

void signal_queue::restore() const { ::pthread_sigmask(SIG_SETMASK, &original_, nullptr); }

}  // namespace cli
