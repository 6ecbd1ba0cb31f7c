#pragma once

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <mutex>

#include <redlatch/detail/os/clock.hpp>

namespace redlatch::detail {

/// A condition variable whose timed waits ignore the wall clock, a step of which would delay
/// renewals. The standard one follows that clock if libstdc++ was built for glibc before 2.30.
class steady_condition {
 public:
  steady_condition() noexcept {
#ifdef __APPLE__
    ::pthread_cond_init(&condition_, nullptr);
#else
    pthread_condattr_t attributes;
    ::pthread_condattr_init(&attributes);
    ::pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    ::pthread_cond_init(&condition_, &attributes);
    ::pthread_condattr_destroy(&attributes);
#endif
  }

  steady_condition(const steady_condition&) = delete;
  steady_condition& operator=(const steady_condition&) = delete;
  ~steady_condition() { ::pthread_cond_destroy(&condition_); }

  void notify_one() noexcept { ::pthread_cond_signal(&condition_); }

  void notify_all() noexcept { ::pthread_cond_broadcast(&condition_); }

  /// Waits until notified, or for `timeout`. It may return sooner.
  void wait_for(std::unique_lock<std::mutex>& held, std::chrono::nanoseconds timeout) noexcept {
    wait_until(held, now() + timeout);
  }

  /// Waits until `done`, or for `timeout`.
  template <class Condition>
  void wait_for(std::unique_lock<std::mutex>& held, std::chrono::nanoseconds timeout,
                Condition done) {
    const auto limit = now() + timeout;
    while (!done() && wait_until(held, limit)) {
    }
  }

 private:
  static std::chrono::nanoseconds now() noexcept { return read_clock(CLOCK_MONOTONIC); }

  // False once the time is up.
  bool wait_until(std::unique_lock<std::mutex>& held, std::chrono::nanoseconds limit) noexcept {
    pthread_mutex_t* mutex = held.mutex()->native_handle();
#ifdef __APPLE__
    // Here only a relative wait ignores the wall clock.
    const timespec left = to_timespec(std::max(limit - now(), std::chrono::nanoseconds{}));
    return ::pthread_cond_timedwait_relative_np(&condition_, mutex, &left) == 0;
#else
    const timespec end = to_timespec(limit);
    return ::pthread_cond_timedwait(&condition_, mutex, &end) == 0;
#endif
  }

  pthread_cond_t condition_{};
};

}  // namespace redlatch::detail
