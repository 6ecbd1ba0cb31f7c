#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <thread>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// The longest that the end of a client waits for its releases.
inline constexpr std::chrono::milliseconds closing_time{500};

/// Counts the clients that are ending on a thread of their own. A normal exit waits for them, as it
/// would for a client's destructor, so that their last releases are delivered.
class ending_clients {
 public:
  static void add() noexcept {
    ++count_;
    if (!exit_waits_.exchange(true)) {
      static_cast<void>(std::atexit(wait));  // If that fails, the keys expire.
    }
  }

  static void remove() noexcept { --count_; }

 private:
  static void wait() noexcept {
    exit_waits_ = false;  // A global lease may be destroyed after this.
    for (const auto limit = clock::now() + closing_time; count_ > 0 && clock::now() < limit;) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
  }

  static inline std::atomic<std::size_t> count_ = 0;
  static inline std::atomic<bool> exit_waits_ = false;
};

}  // namespace redlatch::detail
