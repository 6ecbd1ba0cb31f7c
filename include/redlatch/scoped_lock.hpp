#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include <redlatch/lockable.hpp>

namespace redlatch {

/// Holds one or more locks for a scope, and tells the code inside whether they still stand. Its
/// constructors throw rather than return without them. It takes a `shared_mutex` for writing, and
/// one permit of a `semaphore`. It belongs to its thread, so it must not cross a `co_await`.
class [[nodiscard]] scoped_lock {
 public:
  /// Waits for all of the locks, with no deadlock whatever their order. A mutex that is given
  /// twice, as two keys of one stripe are, is taken once. Other exclusive locks that share a name
  /// throw `errc::would_deadlock`.
  template <std::derived_from<leasable>... More>
  [[nodiscard]] explicit scoped_lock(leasable& first, More&... more)
      : scoped_lock{detail::forever, std::stop_token{}, first, more...} {}

  /// Waits for at most `timeout`, then throws `errc::timed_out`. If `stop` fires first, it throws
  /// `errc::cancelled`.
  template <class Rep, class Period>
  [[nodiscard]] scoped_lock(leasable& lock, std::chrono::duration<Rep, Period> timeout,
                            const std::stop_token& stop = {})
      : scoped_lock{timeout, stop, lock} {}

  /// Waits until `stop` fires, then throws `errc::cancelled`.
  [[nodiscard]] scoped_lock(leasable& lock, const std::stop_token& stop)
      : scoped_lock{detail::forever, stop, lock} {}

  /// The same three, for all of several locks.
  template <class Rep, class Period, std::derived_from<leasable>... More>
  [[nodiscard]] scoped_lock(std::chrono::duration<Rep, Period> timeout, leasable& first,
                            More&... more)
      : scoped_lock{timeout, std::stop_token{}, first, more...} {}

  template <std::derived_from<leasable>... More>
  [[nodiscard]] scoped_lock(const std::stop_token& stop, leasable& first, More&... more)
      : scoped_lock{detail::forever, stop, first, more...} {}

  template <class Rep, class Period, std::derived_from<leasable>... More>
  [[nodiscard]] scoped_lock(std::chrono::duration<Rep, Period> timeout, const std::stop_token& stop,
                            leasable& first, More&... more)
      : leases_{take({&detail::access::handle_of(first),
                      &detail::access::handle_of(static_cast<leasable&>(more))...},
                     detail::to_timeout(timeout), stop)} {}

  scoped_lock(const scoped_lock&) = delete;
  scoped_lock& operator=(const scoped_lock&) = delete;
  ~scoped_lock() = default;

  /// Whether every hold stands, by the local clock.
  [[nodiscard]] bool valid() const noexcept {
    bool all = true;
    for (const lease& each : leases_) {
      all = all && each.valid();
    }
    return all;
  }

  /// Fires when any of the holds is lost.
  [[nodiscard]] std::stop_token stop_token() const {
    if (leases_.size() == 1) {
      return leases_.front().stop_token();
    }
    const std::scoped_lock guard{mutex_};
    if (!relays_) {
      any_lost_ = std::stop_source{};
      relays_ = detail::access::client_of(leases_.front())->relay_losses(leases_, any_lost_);
    }
    return any_lost_.get_token();
  }

  /// As `lease::fence`. Several locks have no one fence, and throw `errc::unsupported`.
  [[nodiscard]] std::uint64_t fence() const {
    if (leases_.size() != 1) {
      throw error{errc::unsupported,
                  "redlatch: a guard over several locks has no one fence; use a multi_mutex"};
    }
    return leases_.front().fence();
  }

  /// As `lease::execute`. One step cannot check several locks, so they throw `errc::unsupported`.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is also a command
  std::vector<reply> execute(command_list commands) const {
    if (leases_.size() != 1) {
      throw error{errc::unsupported,
                  "redlatch: a guard over several locks cannot guard commands; use a multi_mutex"};
    }
    return leases_.front().execute(std::move(commands));
  }

 private:
  static std::vector<lease> take(std::initializer_list<const detail::lock_handle*> locks,
                                 clock::duration timeout, const std::stop_token& stop) {
    return (*locks.begin())->client().acquire_all({locks.begin(), locks.size()}, timeout, stop);
  }

  mutable std::mutex mutex_;
  mutable std::stop_source any_lost_{std::nostopstate};
  // Before the leases, so that a loss found by their release is still passed on.
  mutable std::shared_ptr<void> relays_;
  std::vector<lease> leases_;
};

/// Runs `function` under the lock and returns its result. It may take the `const scoped_lock&`, for
/// the fence and the stop token. If the lock stays busy for `timeout`, throws `errc::timed_out`
/// without running it. If `stop` fires first, throws `errc::cancelled`. The lock does not cover
/// work that `function` leaves for later, such as a coroutine that it returns.
template <class Rep, class Period, class Function>
decltype(auto) with_lock(leasable& lock, std::chrono::duration<Rep, Period> timeout,
                         const std::stop_token& stop, Function&& function) {
  // NOLINTNEXTLINE(misc-const-correctness): the function may want it so
  scoped_lock guard{lock, timeout, stop};
  if constexpr (std::is_invocable_v<Function>) {
    return std::forward<Function>(function)();
  } else {
    return std::forward<Function>(function)(guard);
  }
}

/// The same, with no stop token.
template <class Rep, class Period, class Function>
decltype(auto) with_lock(leasable& lock, std::chrono::duration<Rep, Period> timeout,
                         Function&& function) {
  return with_lock(lock, timeout, std::stop_token{}, std::forward<Function>(function));
}

}  // namespace redlatch
