#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace redlatch::detail {

/// Starts a thread that takes no signals: those are for the application's threads.
template <class Function>
std::jthread start_thread(const char* name, Function function) {
  struct blocked_signals {
    sigset_t before{};
    blocked_signals() noexcept {
      sigset_t all{};
      sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~blocked_signals() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  };
  const blocked_signals blocked;
  return std::jthread{[name, run = std::move(function)](const std::stop_token& stop) mutable {
    ::pthread_setname_np(::pthread_self(), name);
    run(stop);
  }};
}

}  // namespace redlatch::detail
