#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <mutex>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include <redlatch/detail/api/lock_order_plan.hpp>
#include <redlatch/detail/util/text.hpp>
#include <redlatch/lockable.hpp>

namespace redlatch {

/// Holds one or more locks for a scope, and tells the code inside whether they still stand. Its
/// constructors throw rather than return without them. It takes a `shared_mutex` for writing, and
/// one permit of a `semaphore`.
class [[nodiscard]] scoped_lock {
 public:
  /// Waits for all of the locks, with no deadlock whatever their order. A mutex that is given
  /// twice, as two keys of one stripe are, is taken once. Other exclusive locks that share a name
  /// throw `errc::would_deadlock`.
  template <std::derived_from<leasable>... More>
  explicit scoped_lock(leasable& first, More&... more)
      : scoped_lock{detail::forever, first, more...} {}

  /// Waits for at most `timeout`, then throws `errc::timed_out`.
  template <class Rep, class Period>
  scoped_lock(leasable& lock, std::chrono::duration<Rep, Period> timeout)
      : scoped_lock{timeout, lock} {}

  /// The same, for all of several locks.
  template <class Rep, class Period, std::derived_from<leasable>... More>
  scoped_lock(std::chrono::duration<Rep, Period> timeout, leasable& first, More&... more) {
    take({&detail::access::handle_of(first),
          &detail::access::handle_of(static_cast<leasable&>(more))...},
         detail::to_timeout(timeout));
  }

  scoped_lock(const scoped_lock&) = delete;
  scoped_lock& operator=(const scoped_lock&) = delete;
  ~scoped_lock() = default;

  /// Whether every hold stands, by the local clock.
  [[nodiscard]] bool valid() const noexcept {
    return std::ranges::all_of(leases_, [](const lease& each) { return each.valid(); });
  }

  /// Fires when any of the holds is lost.
  [[nodiscard]] std::stop_token stop_token() const {
    if (leases_.size() == 1) {
      return leases_.front().stop_token();
    }
    const std::scoped_lock guard{mutex_};
    if (relays_.empty()) {
      any_lost_ = std::stop_source{};
      for (const lease& each : leases_) {
        relays_.emplace_front(each.stop_token(), relay{any_lost_});
      }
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

 private:
  using handles = std::vector<const detail::lock_handle*>;

  struct relay {
    std::stop_source target;
    // A copy, because a callback of the target may end the guard, and this relay with it.
    void operator()() const noexcept { std::stop_source{target}.request_stop(); }
  };

  static handles in_common_order(const handles& given) {
    handles locks;
    for (const auto* each : given) {
      const auto repeats = [each](const auto* earlier) {
        return &earlier->engine() == &each->engine() &&
               each->engine().covers(*earlier->spec(), *each->spec());
      };
      if (std::ranges::none_of(locks, repeats)) {
        const auto later = [each](const auto* other) { return each->name() < other->name(); };
        locks.insert(std::ranges::find_if(locks, later), each);
      }
    }
    return locks;
  }

  bool take_one(const detail::lock_handle& lock, clock::duration patience) {
    auto taken = lock.try_acquire(patience, {}, detail::keeper::scope);
    if (taken) {
      leases_.push_back(std::move(*taken));
    }
    return taken.has_value();
  }

  // Stops with `next` at the index of a lock that stayed busy or threw, or at the count.
  void take_rest(const handles& locks, std::size_t first, clock::duration grace,
                 clock::time_point deadline, clock::duration least, std::size_t& next) {
    for (next = 0; next < locks.size(); ++next) {
      const auto left = detail::time_until(deadline, clock::now());
      if (next != first && !take_one(*locks[next], std::max(std::min(grace, left), least))) {
        return;
      }
    }
  }

  void take(const handles& given, clock::duration patience) {
    const handles locks = in_common_order(given);
    const auto deadline = detail::deadline_after(clock::now(), patience);
    // A single try is bounded only by `io_timeout`, so under a deadline it is a very short wait.
    const auto least = std::min(patience, clock::duration{patience == detail::forever ? 0 : 1});
    detail::lock_order_plan plan;
    std::size_t first = 0;
    std::size_t busy = 0;
    for (auto left = patience; take_one(*locks[first], left);) {
      try {
        take_rest(locks, first, first == plan.first() ? plan.grace() : clock::duration{}, deadline,
                  least, busy);
        if (busy == locks.size()) {
          if (valid()) {
            return;
          }
          // An earlier hold did not last through the wait for a later one, which must go first.
          plan = {};
          --busy;
        }
        plan.blocked_at(busy);
        first = plan.first();
      } catch (const error& thrown) {
        if (thrown.code() != errc::unavailable || clock::now() >= deadline) {
          roll_back();
          throw;
        }
        first = busy;  // Waiting for it, with nothing held, rides out its outage.
      }
      roll_back();
      left = detail::time_until(deadline, clock::now());
      if (left == clock::duration::zero()) {
        time_out(*locks[busy]);
      }
    }
    time_out(*locks[first]);
  }

  void roll_back() noexcept {
    for (lease& each : leases_) {
      detail::access::roll_back(each);
    }
    leases_.clear();
  }

  [[noreturn]] static void time_out(const detail::lock_handle& lock) {
    throw error{errc::timed_out, detail::about(lock.name(), lock.engine().address()) +
                                     "someone else held it for the whole wait"};
  }

  mutable std::mutex mutex_;
  mutable std::stop_source any_lost_{std::nostopstate};
  // Before the leases, so that a loss found by their release is still passed on.
  mutable std::forward_list<std::stop_callback<relay>> relays_;
  std::vector<lease> leases_;
};

/// Runs `function` under the lock and returns its result. It may take the `const scoped_lock&`, for
/// the fence and the stop token. If the lock stays busy for `timeout`, throws `errc::timed_out`
/// without running it.
template <class Rep, class Period, class Function>
decltype(auto) with_lock(leasable& lock, std::chrono::duration<Rep, Period> timeout,
                         Function&& function) {
  scoped_lock guard{lock, timeout};  // NOLINT(misc-const-correctness): the function may want it so.
  if constexpr (std::is_invocable_v<Function>) {
    return std::forward<Function>(function)();
  } else {
    return std::forward<Function>(function)(guard);
  }
}

}  // namespace redlatch
