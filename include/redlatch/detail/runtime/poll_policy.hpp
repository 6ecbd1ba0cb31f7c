#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <thread>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// Decides how the thread that drives the event loop waits for I/O. A sleep and a wake-up can cost
/// as much as the round trip to a server close by, so it stays awake where that has been paying.
class poll_policy {
 public:
  /// How long others' commands may wait for the reply in flight, so as to go out together.
  static constexpr std::chrono::microseconds batching_time{50};
  /// How long a lone caller looks for its reply before it sleeps.
  static constexpr std::chrono::microseconds spin_time{75};

  /// A caller drives for at most this long. Its signals are blocked meanwhile.
  static constexpr std::chrono::milliseconds longest_drive{20};
  /// How long unfinished work may wait for another caller before the I/O thread takes it.
  static constexpr std::chrono::milliseconds takeover_time{1};

  /// Under high concurrency, the other threads have enough to do to fill the time until a reply.
  /// Giving way to them then costs much less than a sleep and a wake-up. Returns whether `done`
  /// came true meanwhile.
  template <class Condition>
  static bool yield_until(Condition done) noexcept {
    const auto limit = clock::now() + std::chrono::milliseconds{1};
    for (int turn = 0; turn < 32 && clock::now() < limit; ++turn) {
      std::this_thread::yield();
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
  };

  static constexpr bool is_concurrent(load seen) noexcept {
    const std::size_t calls = seen.other_calls + (seen.own_call ? 1 : 0);
    return seen.fresh && std::min(seen.open, calls) >= several_calls;
  }

  constexpr void observe(load seen, clock::time_point now) noexcept {
    seen_ = seen;
    if (is_concurrent(seen)) {
      concurrent_until_ = now + concurrency_time;
    }
    high_concurrency_ = now < concurrent_until_;
    quiet_turns_ = seen.fresh ? 0 : std::min(quiet_turns_ + 1, eager_turns);
  }

  /// How many calls to start before the next write and read. The server then works on one part of
  /// the calls while this thread begins the next, and each part stays in the processor's cache.
  [[nodiscard]] constexpr std::size_t calls_per_turn() const noexcept {
    return std::clamp(seen_.other_calls / 3, fewest_per_turn, most_per_turn);
  }

  /// Several calls have been in flight at once, a moment ago.
  [[nodiscard]] constexpr bool high_concurrency() const noexcept { return high_concurrency_; }

  /// More calls are likely before the reply, so no wait is longer than `batching_time`.
  [[nodiscard]] constexpr bool short_polls() const noexcept {
    return high_concurrency_ || (sending() && seen_.other_calls > 0);
  }

  /// Whether to yield instead of sleeping. With many calls open, that would put the driver behind
  /// all the callers who wait for it.
  [[nodiscard]] constexpr bool yields() const noexcept {
    return high_concurrency_ && quiet_turns_ < eager_turns && seen_.open < many_calls;
  }

  /// Waits for at most `timeout` in the way that suits the load. `poll` takes a timeout, and says
  /// whether a descriptor is ready.
  template <class Poll>
  void wait(clock::duration timeout, Poll poll) noexcept {
    if (yields()) {
      std::this_thread::yield();
      poll(clock::duration::zero());
      return;
    }
    bool caught = false;
    if (timeout > spin_time && spins()) {
      for (const auto limit = clock::now() + spin_time; !caught && clock::now() < limit;) {
        caught = poll(clock::duration::zero());
      }
      spun(caught);
    }
    if (!caught) {
      poll(timeout);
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
  static constexpr std::size_t fewest_per_turn = 32;
  static constexpr std::size_t most_per_turn = 100;
  static constexpr std::size_t many_calls = 24;
  static constexpr std::chrono::milliseconds concurrency_time{1};
  static constexpr int eager_turns = 16;
  static constexpr int most_skips = 256;

  [[nodiscard]] constexpr bool sending() const noexcept { return seen_.fresh && seen_.open > 0; }

  load seen_{};
  clock::time_point concurrent_until_{};
  int quiet_turns_ = 0;
  int skips_ = 0;
  int skips_left_ = 0;
  bool high_concurrency_ = false;
};

}  // namespace redlatch::detail
