#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <thread>
#include <utility>

#include <redlatch/clock.hpp>
#include <redlatch/detail/os/process.hpp>

namespace redlatch::detail {

/// The longest that the end of a client, or a normal exit, waits for releases.
inline constexpr std::chrono::milliseconds closing_time{500};

/// A normal exit waits a moment until all of these have been destroyed. There is one for each
/// release of `post_release` until its first answer, and for each client that is ending on a thread
/// of its own.
class exit_delay {
 public:
  /// `process` is the id of this process.
  explicit exit_delay(std::int64_t process) noexcept {
    if (!is_counted_) {
      return;
    }
    count_for(process);
    ++delays_;
    state expected = state::unregistered;
    if (state_ == expected && state_.compare_exchange_strong(expected, state::registered)) {
      static_cast<void>(std::atexit(wait));  // If that fails, the keys expire.
    }
  }

  exit_delay(const exit_delay& other) noexcept : is_counted_{other.is_counted_} {
    delays_ += is_counted_ ? 1 : 0;
  }

  exit_delay(exit_delay&& other) noexcept : is_counted_{std::exchange(other.is_counted_, false)} {}
  exit_delay& operator=(const exit_delay&) = delete;
  exit_delay& operator=(exit_delay&&) = delete;

  ~exit_delay() {
    if (is_counted_) {
      --delays_;
    }
  }

 private:
  enum class state : std::uint8_t { unregistered, registered, waiting };

  // A forked child inherits the delays of its parent, which would never end there.
  static void count_for(std::int64_t process) noexcept {
    const std::int64_t inherited = delays_;
    if (process_ != process && process_.exchange(process) != process) {
      delays_ -= inherited;
    }
  }

  static void wait() noexcept {
    state_ = state::waiting;
    count_for(process_id());
    const auto start = clock::now();
    while (delays_ > 0 && waited_ + (clock::now() - start) < closing_time) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    // A global lease may be destroyed after this. `wait` then runs again, for the time that is
    // left.
    waited_ += clock::now() - start;
    state_ = state::unregistered;
  }

  static inline std::atomic<std::int64_t> delays_ = 0;
  static inline std::atomic<std::int64_t> process_ = 0;  // Whose delays those are.
  static inline std::atomic<state> state_ = state::unregistered;
  static inline clock::duration waited_{};

  // One that is made while the exit waits does not count. If it did, threads that are still at
  // work would keep the exit waiting.
  bool is_counted_ = state_ != state::waiting;
};

}  // namespace redlatch::detail
