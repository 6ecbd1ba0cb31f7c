#pragma once

#include <pthread.h>

#include <stop_token>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include <redlatch/detail/os/signals.hpp>
#include <redlatch/error.hpp>

namespace redlatch::detail {

inline void name_this_thread(const char* name) noexcept {
#ifdef __APPLE__
  ::pthread_setname_np(name);
#else
  ::pthread_setname_np(::pthread_self(), name);
#endif
}

/// Starts a thread that takes no signals: those are for the application's threads. Throws
/// `errc::unavailable` if it cannot.
template <class Function>
std::jthread start_thread(const char* name, Function function) {
  const blocked_signals inherited;
  try {
    return std::jthread{[name, run = std::move(function)](const std::stop_token& stop) mutable {
      const blocked_signals for_good;  // Nested ones then need no system call.
      name_this_thread(name);
      run(stop);
    }};
  } catch (const std::system_error& thrown) {
    throw error{errc::unavailable, "redlatch: cannot start a thread (" + thrown.code().message() +
                                       "); the process is at its limit of threads or of memory"};
  }
}

}  // namespace redlatch::detail
