#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <forward_list>
#include <memory>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include <redlatch/detail/api/either_stop.hpp>
#include <redlatch/detail/api/lock_handle.hpp>
#include <redlatch/detail/util/lock_order_plan.hpp>
#include <redlatch/detail/util/text.hpp>

namespace redlatch::detail {

/// Takes the locks of one `scoped_lock`, as `lock_order_plan` says. They may be of different kinds
/// and clients, so this works above the engine, with blocking calls.
class guard_locks {
 public:
  guard_locks(std::span<const lock_handle* const> given, const std::stop_token& stop)
      : stop_{stop} {
    for (const lock_handle* each : given) {
      const auto repeats = [each](const lock_handle* earlier) {
        return &earlier->client() == &each->client() &&
               each->client().covers(*earlier->spec(), *each->spec());
      };
      if (std::ranges::none_of(locks_, repeats)) {
        const auto later = [each](const lock_handle* other) {
          return each->name() < other->name();
        };
        locks_.insert(std::ranges::find_if(locks_, later), each);
      }
    }
  }

  /// Returns a lease of each, or throws with nothing held.
  std::vector<lease> take(clock::duration timeout) {
    deadline_ = deadline_after(clock::now(), timeout);
    // A single try is bounded only by `io_timeout`, so under a deadline it is a very short wait.
    least_timeout_ = std::min(timeout, clock::duration{timeout == forever ? 0 : 1});
    std::size_t first = 0;
    for (auto left = timeout; take_one(first, left);) {
      if (take_others(first)) {
        return std::move(leases_);
      }
      roll_back();
      left = time_until(deadline_, clock::now());
      if (left == clock::duration::zero() && outage_) {
        std::rethrow_exception(outage_);
      }
      if (left == clock::duration::zero() || stop_.stop_requested()) {
        give_up(busy_);
      }
    }
    give_up(first);
  }

 private:
  bool take_one(std::size_t index, clock::duration timeout) {
    auto taken = locks_[index]->try_acquire(timeout, stop_, owner_kind::scope);
    if (taken) {
      leases_.push_back(std::move(*taken));
      taken_.push_back(locks_[index]);
    }
    return taken.has_value();
  }

  // Returns whether it now has them all. If not, it sets `first` for the next pass.
  bool take_others(std::size_t& first) {
    const auto planned = first == plan_.first() ? plan_.secondary_timeout() : clock::duration{};
    const auto timeout = std::max(planned, least_timeout_);
    outage_ = nullptr;
    try {
      for (busy_ = 0; busy_ < locks_.size(); ++busy_) {
        const auto left = as_wait(time_until(deadline_, clock::now()));
        if (busy_ != first && !take_one(busy_, std::min(timeout, left))) {
          break;
        }
      }
    } catch (const error& thrown) {
      if (thrown.code() != errc::unavailable) {
        roll_back();
        throw;
      }
      outage_ = std::current_exception();
      first = busy_;  // Waiting for it, with nothing held, rides out its outage.
      allow_for_slow_servers();
      return false;
    }
    if (busy_ < locks_.size()) {
      plan_.blocked_at(busy_);
    } else if (!move_ended_lock_last()) {
      return true;
    }
    first = plan_.first();
    return false;
  }

  // Under a deadline, each later lock gets only `first_attempt_time`. A slow server needs more.
  void allow_for_slow_servers() {
    if (least_timeout_ > clock::duration::zero()) {
      least_timeout_ = 2 * std::clamp<clock::duration>(least_timeout_, first_attempt_time,
                                                       std::chrono::hours{1});
    }
  }

  // A hold that did not last while the later ones were taken is taken last from now on. Returns
  // whether there was one.
  bool move_ended_lock_last() {
    const auto ended = std::ranges::find_if_not(leases_, &lease::valid);
    if (ended == leases_.end()) {
      return false;
    }
    const lock_handle* const lock = taken_[static_cast<std::size_t>(ended - leases_.begin())];
    locks_.erase(std::ranges::find(locks_, lock));  // A semaphore can be there several times.
    locks_.push_back(lock);
    plan_ = {};
    busy_ = 0;
    return true;
  }

  void roll_back() noexcept {
    for (lease& each : leases_) {
      access::client_of(each)->roll_back(std::exchange(access::handle_of(each), nullptr));
    }
    leases_.clear();
    taken_.clear();
  }

  [[noreturn]] void give_up(std::size_t index) const {
    const std::string start = about(locks_[index]->name(), locks_[index]->client().address());
    if (stop_.stop_requested()) {
      throw error{errc::cancelled, start + "the wait was cancelled"};
    }
    throw error{errc::timed_out, start + "someone else held it for the whole wait"};
  }

  const std::stop_token& stop_;
  std::vector<const lock_handle*> locks_;  // At first in the common order.
  std::vector<lease> leases_;
  std::vector<const lock_handle*> taken_;  // The lock of each lease.
  lock_order_plan plan_;
  clock::time_point deadline_{};
  clock::duration least_timeout_{};
  std::size_t busy_ = 0;       // The lock that the last pass stopped at.
  std::exception_ptr outage_;  // Why it did, if that lock was not just busy.
};

/// Stops `target` when any of the leases is lost, for as long as the result lives.
inline std::shared_ptr<void> relay_losses(std::span<const lease> leases,
                                          const std::stop_source& target) {
  auto relays = std::make_shared<std::forward_list<std::stop_callback<stopper>>>();
  for (const lease& each : leases) {
    relays->emplace_front(each.stop_token(), stopper{target});
  }
  return relays;
}

}  // namespace redlatch::detail
