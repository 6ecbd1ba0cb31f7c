#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <utility>

#include <redlatch/detail/lock/hold.hpp>

namespace redlatch::detail {

/// Decides when the holds that have a `loss_signal` are given up for lack of a renewal. The renewer
/// knows the same deadlines. This second record lets a thread that does no I/O keep them, so that
/// a busy or stuck event loop cannot make a stop token late.
///
/// Firing a token runs the user's callbacks, which takes time. If many holds were given up at
/// their very end, the last tokens would fire too late. So a hold in the last quarter of its ttl
/// is *at risk*, and the more holds are at risk, the earlier the first is given up.
class expiry_queue {
 public:
  /// Allows for the wake-up of two threads.
  static constexpr std::chrono::milliseconds least_margin{1};
  static constexpr std::chrono::microseconds margin_per_hold{250};
  /// While callbacks block, the threads that run them double about this often.
  static constexpr std::chrono::milliseconds margin_per_doubling{1};

  explicit expiry_queue(clock::duration clock_offset) : clock_offset_{clock_offset} {}

  /// The hold must have a signal, and the caller the engine's mutex. A short grant begins near its
  /// end, so it is at risk only in the last quarter of the grant.
  void add(const hold_ptr& hold) {
    const auto grant_at_risk_from = hold->validity.end() - (longest_grant / 4);
    place(upcoming_, hold->short_grant ? grant_at_risk_from : at_risk_from(*hold), hold);
  }

  /// The caller keeps the hold alive.
  static void remove(const hold& hold) noexcept {
    if (auto* queue = std::exchange(hold.signal->queued_in, nullptr)) {
      queue->erase(hold.signal->position);
    }
  }

  /// Says how many tokens have been fired, for any cause, and have yet to finish their callbacks.
  /// They come first, so each needs the same time as a hold at risk.
  void set_tokens_ahead(std::size_t count) noexcept { tokens_ahead_ = count; }

  /// When `expire` next has something to do.
  [[nodiscard]] clock::time_point next_due() const noexcept {
    return std::min(upcoming_.empty() ? never : upcoming_.begin()->first,
                    at_risk_.empty() ? never : at_risk_.begin()->first - margin());
  }

  /// Ends the validity of the holds that are due, removes them and calls `fire` for each.
  template <class Fire>
  void expire(clock::time_point now, Fire fire) {
    // A renewal only moves a hold's end. That is found here, when the old time comes.
    while (!upcoming_.empty() && upcoming_.begin()->first <= now) {
      requeue(take_first(upcoming_), now);
    }
    while (!at_risk_.empty() && at_risk_.begin()->first - margin() <= now) {
      const clock::time_point end = at_risk_.begin()->first;
      const hold_ptr hold = take_first(at_risk_);
      if (hold->validity.stands(end)) {
        requeue(hold, now);
      } else {
        fire(*hold);
      }
    }
  }

  /// Removes every hold and calls `fire` for it. They stay valid.
  template <class Fire>
  void take_all(Fire fire) {
    for (loss_signal::queue* queue : {&at_risk_, &upcoming_}) {
      while (!queue->empty()) {
        fire(*take_first(*queue));
      }
    }
  }

 private:
  [[nodiscard]] clock::duration margin() const noexcept {
    const std::size_t others = at_risk_.size() - 1 + tokens_ahead_;
    return least_margin + (margin_per_hold * static_cast<clock::rep>(others)) +
           (margin_per_doubling * static_cast<clock::rep>(std::bit_width(others)));
  }

  [[nodiscard]] clock::time_point at_risk_from(const hold& hold) const noexcept {
    return hold.validity.end() - ((hold.spec->ttl - clock_offset_) / 4);
  }

  static void place(loss_signal::queue& queue, clock::time_point when, const hold_ptr& hold) {
    hold->signal->queued_in = &queue;
    hold->signal->position = queue.emplace(when, hold);
  }

  static hold_ptr take_first(loss_signal::queue& queue) {
    hold_ptr hold = queue.begin()->second;
    remove(*hold);
    return hold;
  }

  void requeue(const hold_ptr& hold, clock::time_point now) {
    if (const auto from = at_risk_from(*hold); from > now) {
      place(upcoming_, from, hold);
    } else {
      place(at_risk_, hold->validity.end(), hold);
    }
  }

  clock::duration clock_offset_;
  std::size_t tokens_ahead_ = 0;
  loss_signal::queue upcoming_;  // By when each will be at risk.
  loss_signal::queue at_risk_;   // By their ends.
};

}  // namespace redlatch::detail
