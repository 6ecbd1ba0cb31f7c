#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <utility>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// Decides whether one thread may yield. A yield costs much less than a sleep and a wake-up. But if
/// another thread on the core has long work to do, it costs a whole time slice. This thread then
/// stops yielding for a while, and for longer each time that it happens again.
///
/// A pause ends when the clock reaches a multiple of its length, so threads resume together. The
/// kernel prefers threads that have slept. A thread that resumed alone among those would find its
/// yields slow because of them, and all threads would go on sleeping.
class yield_backoff {
 public:
  /// False during a pause. It also notes the first yield after one, from which `trial_time` counts.
  [[nodiscard]] constexpr bool allows(clock::time_point now) noexcept {
    if (now >= paused_until_ && resumed_at_ < paused_until_) {
      resumed_at_ = now;
    }
    return now >= paused_until_;
  }

  /// Records a yield. It may take longer if the client has `woken` other callers meanwhile, since
  /// those need the core too.
  constexpr void record(clock::time_point start, clock::time_point end,
                        std::uint32_t woken) noexcept {
    if (end - start < std::min(slow_yield + (woken * time_per_caller), longest_yield)) {
      return;
    }
    const bool still_busy = start - resumed_at_ < trial_time;
    pause_ = still_busy ? std::clamp(4 * pause_, shortest_pause, longest_pause) : shortest_pause;
    paused_until_ = end - (end.time_since_epoch() % pause_) + pause_;
  }

 private:
  static constexpr clock::duration slow_yield = std::chrono::milliseconds{1};
  static constexpr clock::duration time_per_caller = std::chrono::microseconds{20};
  static constexpr clock::duration longest_yield = std::chrono::microseconds{2500};
  // A slow yield this soon after a pause makes the next pause longer.
  static constexpr clock::duration trial_time = std::chrono::milliseconds{10};
  static constexpr clock::duration shortest_pause = std::chrono::milliseconds{2};
  static constexpr clock::duration longest_pause = 256 * shortest_pause;

  clock::time_point paused_until_{};
  clock::time_point resumed_at_{};
  clock::duration pause_{};
};

/// Decides how the thread that drives the event loop waits for I/O. A sleep and a wake-up can cost
/// as much as the round trip to a server close by, so it stays awake if that has lately saved time.
class poll_policy {
 public:
  /// How long others' commands may wait for the reply in flight, so as to go out together.
  static constexpr std::chrono::microseconds batching_time{50};
  /// How long queued calls may wait for the next calls of threads that have just been woken.
  static constexpr std::chrono::microseconds callers_wait_time{10};
  /// How many calls to start before the next write and read. The server then works on one part of
  /// the calls while this thread begins the next, and each part stays in the processor's cache.
  static constexpr std::size_t calls_per_turn = 64;
  /// How long a lone caller looks for its reply before it sleeps.
  static constexpr std::chrono::microseconds spin_time{75};

  /// A caller drives for at most this long. Its signals are blocked meanwhile.
  static constexpr std::chrono::milliseconds longest_drive{50};
  /// How long a call may wait for another caller to drive, before the I/O thread does.
  static constexpr std::chrono::milliseconds takeover_time{1};
  /// The same for a reply that no call waits for. It is longer, so that a run of hand-overs seldom
  /// has to wake the I/O thread.
  static constexpr std::chrono::milliseconds background_takeover_time{10};

  /// What a caller does before it sleeps, while another thread drives.
  enum class patience : std::uint8_t {
    none,
    some_turns,   ///< The other threads have enough to do to fill the time until its reply.
    until_reply,  ///< Also if they have not, since the server is close.
  };

  /// Yields until `done` is true, or for a while. Returns whether it came true. Unlike the other
  /// members, it may be called by any thread.
  template <class Condition>
  [[nodiscard]] bool yield_until(patience length, Condition done) const noexcept {
    const int turns = length == patience::none ? 0 : 32;
    const auto least = length == patience::until_reply ? yield_time : clock::duration{};
    const auto start = clock::now();
    auto now = start;
    for (int turn = 0; turn < turns || now - start < least; ++turn) {
      if (now - start >= 2 * yield_time || !try_yield(now)) {
        break;
      }
      if (done()) {
        return true;
      }
    }
    return false;
  }

  /// The loop before a turn.
  struct load {
    /// There is something new to send.
    bool fresh = false;
    /// Requests with no reply yet.
    std::size_t open = 0;
    /// Open calls, blocking or asynchronous, other than the driver's own.
    std::size_t other_calls = 0;
    /// The driver is a thread of the user, in a call of its own.
    bool own_call = false;
    /// About the shortest recent time for a reply, or zero before the first.
    clock::duration round_trip{};
    /// The calls that have just started, or 0 if they have made no request, as for a re-entry.
    std::size_t sent_calls = 0;
  };

  static constexpr bool is_concurrent(load seen) noexcept {
    const std::size_t calls = seen.other_calls + (seen.own_call ? 1 : 0);
    return seen.fresh && std::min(seen.open, calls) >= several_calls;
  }

  constexpr void observe(load seen, clock::time_point now) noexcept {
    seen_ = seen;
    replies_in_a_row_ = now < concurrent_until_ ? replies_in_a_row_ : 0;
    if (is_concurrent(seen)) {
      concurrent_until_ = now + concurrency_time;
    }
    high_concurrency_ = now < concurrent_until_;
    sent_at_ = seen.fresh ? now : sent_at_;
    // Replies are slower while many calls are open, and slower again once their threads sleep. A
    // server that was close must not count as distant for that reason alone.
    const bool loaded = now < close_until_ && seen.open >= many_calls;
    const auto limit = loaded ? loaded_round_trip : close_round_trip;
    if (seen.round_trip > clock::duration::zero() && seen.round_trip < limit) {
      close_until_ = now + std::chrono::seconds{1};
    }
    server_is_close_ = now < close_until_;
    reply_is_due_ = server_is_close_ && now - sent_at_ < yield_time;
  }

  /// Decides, once in each turn, whether the `queued` calls should wait. `woken` threads are about
  /// to return, and busy ones come back with their next calls at once. A write of all those calls
  /// costs the client and the server little more than a write of one.
  [[nodiscard]] bool wait_for_callers(std::size_t queued, std::size_t woken,
                                      clock::time_point now) noexcept {
    if (woken > 0) {
      woken_ += static_cast<std::uint32_t>(woken);
    }
    if (!yields()) {
      return false;
    }
    if (expected_calls_ == 0) {
      expected_calls_ = queued;
      callers_due_at_ = now + callers_wait_time;
    }
    expected_calls_ += woken;
    if (queued >= expected_calls_ || now >= callers_due_at_) {
      expected_calls_ = 0;
    }
    return expected_calls_ > 0;
  }

  /// Several calls have been in flight at once, a moment ago.
  [[nodiscard]] constexpr bool high_concurrency() const noexcept { return high_concurrency_; }

  [[nodiscard]] constexpr patience callers_patience() const noexcept {
    if (!high_concurrency_) {
      return patience::none;
    }
    return server_is_close_ ? patience::until_reply : patience::some_turns;
  }

  /// More calls are likely before the reply, so no wait is longer than `longest_short_poll`.
  [[nodiscard]] constexpr bool short_polls() const noexcept {
    return high_concurrency_ || (sending() && seen_.other_calls > 0);
  }

  /// On a virtual machine, a timer as short as `batching_time` costs as much as several calls. So
  /// while large batches are answered before that timer fires, most turns wait only for the reply.
  /// The other turns set the timer, to notice when this changes.
  [[nodiscard]] constexpr clock::duration longest_short_poll() const noexcept {
    const bool timer_is_useless = sending_many() && replies_in_a_row_ >= enough_replies;
    return timer_is_useless && replies_in_a_row_ % turns_per_check != 0 ? long_batching_time
                                                                        : batching_time;
  }

  /// Whether to yield instead of sleeping. With many calls open, that would put the driver behind
  /// all the callers who wait for it.
  [[nodiscard]] constexpr bool yields() const noexcept {
    return expected_calls_ > 0 || (high_concurrency_ && reply_is_due_ && seen_.open < many_calls);
  }

  /// Waits for at most `timeout` in the way that suits the load. `poll` takes a timeout, and says
  /// whether a descriptor is ready.
  template <class Poll>
  void wait(clock::duration timeout, Poll poll) noexcept {
    if (yields()) {
      if (poll(clock::duration::zero())) {
        return;
      }
      if (auto now = clock::now(); try_yield(now) || expected_calls_ > 0) {
        return;
      }
    }
    bool caught = false;
    if (timeout > spin_time && spins()) {
      for (const auto limit = clock::now() + spin_time; !caught && clock::now() < limit;) {
        caught = poll(clock::duration::zero());
      }
      spun(caught);
    }
    if (!caught) {
      const bool ready = poll(timeout);
      if (sending_many() && timeout >= batching_time) {
        replies_in_a_row_ = ready ? replies_in_a_row_ + 1 : 0;
      }
    }
  }

  /// Whether to spin in this turn. If so, `spun` must follow.
  [[nodiscard]] constexpr bool spins() noexcept {
    if (!sending() || short_polls()) {
      return false;
    }
    const bool due = skips_left_ == 0;
    skips_left_ -= due ? 0 : 1;
    return due;
  }

  /// Each spin in vain makes the next rarer, so a server that is far, or on this core, sees few.
  constexpr void spun(bool caught) noexcept {
    skips_ = caught ? skips_ / 2 : std::clamp(4 * skips_, 1, most_skips);
    skips_left_ = caught ? 0 : skips_;
  }

 private:
  static constexpr std::size_t several_calls = 2;
  static constexpr std::size_t many_calls = 24;
  static constexpr std::chrono::milliseconds concurrency_time{1};
  static constexpr clock::duration close_round_trip = std::chrono::microseconds{300};
  static constexpr clock::duration loaded_round_trip = std::chrono::milliseconds{1};
  static constexpr clock::duration yield_time = std::chrono::microseconds{500};
  static constexpr int most_skips = 256;
  static constexpr unsigned enough_replies = 256;
  static constexpr unsigned turns_per_check = 16;
  // The scheduler's periodic interrupt usually comes first, so the kernel sets no timer for this.
  static constexpr clock::duration long_batching_time = std::chrono::milliseconds{5};

  // False if this thread should sleep instead. `now` is the present time, and is updated.
  bool try_yield(clock::time_point& now) const noexcept {
    thread_local yield_backoff backoff;
    if (!backoff.allows(now)) {
      return false;
    }
    const std::uint32_t woken_before = woken_;
    std::this_thread::yield();
    const auto start = std::exchange(now, clock::now());
    backoff.record(start, now, woken_ - woken_before);
    return true;
  }

  [[nodiscard]] constexpr bool sending() const noexcept { return seen_.fresh && seen_.open > 0; }
  [[nodiscard]] constexpr bool sending_many() const noexcept {
    return seen_.sent_calls >= many_calls && high_concurrency_;
  }

  // How many callers have been woken so far. It may wrap around.
  std::atomic<std::uint32_t> woken_ = 0;
  load seen_{};
  clock::time_point sent_at_{};
  clock::time_point close_until_{};
  clock::time_point concurrent_until_{};
  clock::time_point callers_due_at_{};
  std::size_t expected_calls_ = 0;  // Not 0 while it waits for callers.
  // How many waits in a row ended with a reply, not a timeout. Only those of `sending_many` count.
  unsigned replies_in_a_row_ = 0;
  int skips_ = 0;  // How many spins to leave out after one in vain.
  int skips_left_ = 0;
  bool high_concurrency_ = false;
  bool server_is_close_ = false;
  bool reply_is_due_ = false;
};

}  // namespace redlatch::detail
