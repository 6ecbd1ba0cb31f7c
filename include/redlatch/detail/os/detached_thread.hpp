#pragma once

#include <pthread.h>

#include <redlatch/detail/os/signals.hpp>
#include <redlatch/error.hpp>

namespace redlatch::detail {

/// Calls `function(argument)` on a new thread that takes no signals, and that nobody joins. Public
/// headers use it, so it does without <thread>. Throws `errc::unavailable` if it cannot.
inline void start_detached_thread(void* (*function)(void*), void* argument) {
  const blocked_signals inherited;
  pthread_t thread{};
  if (::pthread_create(&thread, nullptr, function, argument) != 0) {
    throw error{errc::unavailable, "redlatch: the process is at its limit of threads or of memory"};
  }
  ::pthread_detach(thread);
}

}  // namespace redlatch::detail
