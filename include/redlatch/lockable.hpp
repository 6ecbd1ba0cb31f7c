#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>

#include <redlatch/basic_client.hpp>
#include <redlatch/detail/api/lock_handle.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/lease.hpp>

namespace redlatch {

/// The calls of every kind of lock. Making a lock object costs no I/O and no thread. Threads may
/// share one, and it keeps its client's engine alive. It is move-only.
///
/// A busy lock is an empty optional; anything else throws `redlatch::error`. A wait rides out an
/// outage until its deadline or `outage_timeout`, then throws `errc::unavailable`, but a client
/// that has never reached its server throws at once.
///
/// Each `async_` form takes the same arguments and gives the same result, but never blocks. Its
/// timeout counts from its start. It never re-enters a lock, and its lease belongs to no thread.
class leasable {
 public:
  /// The name, without the key prefix. For a `multi_mutex`, the first in byte order.
  [[nodiscard]] std::string_view name() const noexcept { return handle_.name(); }

  /// Waits for the lock.
  lease acquire() { return handle_.acquire(); }
  operation<lease> async_acquire() { return handle_.async_acquire(); }

  /// Waits for the lock, or until `stop` fires.
  [[nodiscard]] std::optional<lease> acquire(const std::stop_token& stop) {
    return handle_.try_acquire(detail::forever, stop);
  }
  operation<std::optional<lease>> async_acquire(const std::stop_token& stop) {
    return handle_.async_try_acquire(detail::forever, stop);
  }

  /// Makes one attempt, bounded by `io_timeout`.
  [[nodiscard]] std::optional<lease> try_acquire() { return handle_.try_acquire({}); }
  operation<std::optional<lease>> async_try_acquire() { return handle_.async_try_acquire({}); }

  /// Waits for at most `timeout`, or until `stop` fires. The first attempt always gets
  /// `first_attempt_time`. A timeout of zero or less is `try_acquire()`.
  template <class Rep, class Period>
  [[nodiscard]] std::optional<lease> try_acquire_for(std::chrono::duration<Rep, Period> timeout,
                                                     const std::stop_token& stop = {}) {
    return handle_.try_acquire(detail::to_timeout(timeout), stop);
  }
  template <class Rep, class Period>
  operation<std::optional<lease>> async_try_acquire_for(std::chrono::duration<Rep, Period> timeout,
                                                        const std::stop_token& stop = {}) {
    return handle_.async_try_acquire(detail::to_timeout(timeout), stop);
  }

  leasable(const leasable&) = delete;
  leasable& operator=(const leasable&) = delete;

 protected:
  explicit leasable(detail::lock_handle handle) noexcept : handle_{std::move(handle)} {}
  leasable(leasable&&) noexcept = default;
  leasable& operator=(leasable&&) noexcept = default;
  ~leasable() = default;

  [[nodiscard]] const detail::lock_handle& handle() const noexcept { return handle_; }

 private:
  friend detail::access;
  detail::lock_handle handle_;
};

/// Adds the standard's *TimedLockable* calls, whose hold belongs to the calling thread. If that
/// thread ends while holding, renewal stops and the lock frees itself within a ttl.
class lockable : public leasable {
 public:
  /// Waits for the lock. Throws `errc::would_deadlock` if this thread holds it and may not
  /// re-enter.
  void lock() { handle().lock(detail::forever); }

  /// Makes one attempt, bounded by `io_timeout`.
  [[nodiscard]] bool try_lock() { return handle().lock({}); }

  /// Waits as `try_acquire_for` does.
  template <class Rep, class Period>
  [[nodiscard]] bool try_lock_for(std::chrono::duration<Rep, Period> timeout) {
    return handle().lock(detail::to_timeout(timeout));
  }

  /// Waits for the time that is left now; a later step of `Clock` does not move the deadline.
  template <class Clock, class Duration>
  [[nodiscard]] bool try_lock_until(std::chrono::time_point<Clock, Duration> deadline) {
    return handle().lock(detail::to_timeout(deadline));
  }

  /// Releases this thread's hold, never another's. A hold that was lost, a release with no answer
  /// and an unlock with nothing held all show in `on_event` and `stats()`.
  void unlock() noexcept { handle().unlock(); }

  /// True while this thread's `lock()` or `redlatch::scoped_lock` stands and its lease is valid.
  [[nodiscard]] bool held_by_this_thread() const noexcept { return handle().held_by_this_thread(); }

  lockable(const lockable&) = delete;
  lockable& operator=(const lockable&) = delete;

 protected:
  explicit lockable(detail::lock_handle handle) noexcept : leasable{std::move(handle)} {}
  lockable(lockable&&) noexcept = default;
  lockable& operator=(lockable&&) noexcept = default;
  ~lockable() = default;
};

}  // namespace redlatch
