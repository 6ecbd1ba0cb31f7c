#pragma once

#include <pthread.h>

#include <chrono>
#include <cstdint>
#include <ctime>
#include <mutex>

namespace redlatch::detail {

/// A condition variable whose timed waits ignore the wall clock, a step of which would delay
/// renewals. The standard one follows that clock if libstdc++ was built for glibc before 2.30.
class steady_condition {
 public:
  steady_condition() noexcept {
    pthread_condattr_t attributes;
    ::pthread_condattr_init(&attributes);
    ::pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    ::pthread_cond_init(&condition_, &attributes);
    ::pthread_condattr_destroy(&attributes);
  }

  steady_condition(const steady_condition&) = delete;
  steady_condition& operator=(const steady_condition&) = delete;
  ~steady_condition() { ::pthread_cond_destroy(&condition_); }

  void notify_one() noexcept { ::pthread_cond_signal(&condition_); }

  void notify_all() noexcept { ::pthread_cond_broadcast(&condition_); }

  /// Waits until notified, or for `timeout`. It may return sooner.
  void wait_for(std::unique_lock<std::mutex>& held, std::chrono::nanoseconds timeout) noexcept {
    wait_until(held, after(timeout));
  }

  /// Waits until `done`, or for `timeout`.
  template <class Condition>
  void wait_for(std::unique_lock<std::mutex>& held, std::chrono::nanoseconds timeout,
                Condition done) {
    const timespec limit = after(timeout);
    while (!done() && wait_until(held, limit)) {
    }
  }

 private:
  static timespec after(std::chrono::nanoseconds timeout) noexcept {
    constexpr std::int64_t billion = 1'000'000'000;
    timespec now{};
    static_cast<void>(::clock_gettime(CLOCK_MONOTONIC, &now));
    const std::int64_t end = (now.tv_sec * billion) + now.tv_nsec + timeout.count();
    return {end / billion, end % billion};
  }

  // False once the time is up.
  bool wait_until(std::unique_lock<std::mutex>& held, const timespec& limit) noexcept {
    return ::pthread_cond_timedwait(&condition_, held.mutex()->native_handle(), &limit) == 0;
  }

  pthread_cond_t condition_{};
};

}  // namespace redlatch::detail
