#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// Decides how the thread that drives the event loop waits for I/O. A sleep and a wake-up can cost
/// as much as the round trip to a server close by, so it stays awake where that has been paying.
class pace {
 public:
  /// How long others' commands may wait for the reply in flight, so as to go out together.
  static constexpr std::chrono::microseconds batching_time{50};
  /// So many calls go out at once, so that the server works while the next ones are begun.
  static constexpr std::size_t batch_size = 16;
  /// How long a lone caller looks for its reply before it sleeps.
  static constexpr std::chrono::microseconds spin_time{75};

  /// The loop before a turn.
  struct load {
    /// There is something new to send.
    bool fresh = false;
    /// Requests with no reply yet.
    std::size_t open = 0;
    /// Callers other than the driver.
    std::size_t sleepers = 0;
  };

  constexpr void observe(load seen, clock::time_point now) noexcept {
    seen_ = seen;
    if (seen.fresh && seen.open >= crowd && seen.sleepers + 1 >= crowd) {
      crowd_until_ = now + crowd_time;
    }
    crowded_ = now < crowd_until_;
    quiet_turns_ = seen.fresh ? 0 : std::min(quiet_turns_ + 1, eager_turns);
  }

  /// Several calls have been in flight at once, a moment ago.
  [[nodiscard]] constexpr bool crowded() const noexcept { return crowded_; }

  /// More calls are likely before the reply, so no wait is longer than `batching_time`.
  [[nodiscard]] constexpr bool attentive() const noexcept {
    return crowded_ || (sending() && seen_.sleepers > 0);
  }

  /// Whether to yield instead of sleeping. In a large crowd that would put the driver behind all
  /// the callers who wait for it.
  [[nodiscard]] constexpr bool yields() const noexcept {
    return crowded_ && quiet_turns_ < eager_turns && seen_.open < large_crowd;
  }

  /// Whether to spin in this turn. If so, `spun` must follow.
  [[nodiscard]] constexpr bool spins() noexcept {
    if (!sending() || attentive()) {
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
  static constexpr std::size_t crowd = 3;
  static constexpr std::size_t large_crowd = 24;
  static constexpr std::chrono::milliseconds crowd_time{1};
  static constexpr int eager_turns = 16;
  static constexpr int most_skips = 256;

  [[nodiscard]] constexpr bool sending() const noexcept { return seen_.fresh && seen_.open > 0; }

  load seen_{};
  clock::time_point crowd_until_{};
  int quiet_turns_ = 0;
  int skips_ = 0;
  int skips_left_ = 0;
  bool crowded_ = false;
};

}  // namespace redlatch::detail
