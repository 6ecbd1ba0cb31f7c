#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>

#include <redlatch/lockable.hpp>

namespace redlatch {

/// Many readers or one writer; models *SharedTimedLockable*. Each reader has a lease of its own.
/// Waiters enter in order of arrival, so neither side starves. The `_shared` calls work as the
/// calls of `lockable` do.
///
/// A thread under `lock_shared()` may read again. If it waits to write, it gets
/// `errc::would_deadlock`. A read lease belongs to no thread, so that check cannot see it.
template <class Connection>
class basic_shared_mutex : public lockable {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option. `fenced` applies to writers only.
  basic_shared_mutex(const basic_client<Connection>& owner, std::string_view name,
                     const lock_options& options = {})
      : lockable{{detail::access::client_of(owner), detail::kind::writer, name, options}},
        reader_{detail::access::client_of(owner), detail::kind::reader, name, options} {}

  void lock_shared() { reader_.lock(detail::forever); }

  [[nodiscard]] bool try_lock_shared() { return reader_.lock({}); }

  template <class Rep, class Period>
  [[nodiscard]] bool try_lock_shared_for(std::chrono::duration<Rep, Period> timeout) {
    return reader_.lock(detail::to_timeout(timeout));
  }

  template <class Clock, class Duration>
  [[nodiscard]] bool try_lock_shared_until(std::chrono::time_point<Clock, Duration> deadline) {
    return reader_.lock(detail::to_timeout(deadline));
  }

  void unlock_shared() noexcept { reader_.unlock(); }

  [[nodiscard]] bool held_shared_by_this_thread() const noexcept {
    return reader_.held_by_this_thread();
  }

  lease acquire_shared() { return reader_.acquire(); }
  operation<lease> async_acquire_shared() { return reader_.async_acquire(); }

  [[nodiscard]] std::optional<lease> acquire_shared(const std::stop_token& stop) {
    return reader_.try_acquire(detail::forever, stop);
  }
  operation<std::optional<lease>> async_acquire_shared(const std::stop_token& stop) {
    return reader_.async_try_acquire(detail::forever, stop);
  }

  [[nodiscard]] std::optional<lease> try_acquire_shared() { return reader_.try_acquire({}); }
  operation<std::optional<lease>> async_try_acquire_shared() {
    return reader_.async_try_acquire({});
  }

  template <class Rep, class Period>
  [[nodiscard]] std::optional<lease> try_acquire_shared_for(
      std::chrono::duration<Rep, Period> timeout, const std::stop_token& stop = {}) {
    return reader_.try_acquire(detail::to_timeout(timeout), stop);
  }
  template <class Rep, class Period>
  operation<std::optional<lease>> async_try_acquire_shared_for(
      std::chrono::duration<Rep, Period> timeout, const std::stop_token& stop = {}) {
    return reader_.async_try_acquire(detail::to_timeout(timeout), stop);
  }

  /// Turns a write lease into a read lease with no writer in between, and lets in the readers at
  /// the head of the queue. Throws `errc::invalid_argument`, and leaves `writing` as it is, unless
  /// it is a write lease of this lock and client. After any other error nothing is held. As after a
  /// release, the stop token of `writing` is no longer sure to fire.
  lease downgrade(lease&& writing) { return convert(writing, detail::owner_kind::lease).get(); }
  operation<lease> async_downgrade(lease&& writing) {
    return convert(writing, detail::owner_kind::async_lease);
  }

 private:
  operation<lease> convert(lease& writing, detail::owner_kind by) {
    detail::client_interface& owner = handle().client();
    return owner.downgrade(writing, *handle().spec(), reader_.spec(), by);
  }

  detail::lock_handle reader_;
};

/// `basic_shared_mutex` over hiredis.
using shared_mutex = basic_shared_mutex<hiredis_connection>;

}  // namespace redlatch
