#pragma once

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

namespace redlatch::test {

/// Long enough for anything on a busy machine. Only a failing test waits this long.
inline constexpr std::chrono::seconds patience{20};

/// Polls until `predicate()` holds. False if it still does not after `timeout`.
template <class Predicate>
[[nodiscard]] bool eventually(Predicate&& predicate, std::chrono::nanoseconds timeout = patience) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  std::chrono::microseconds pause{500};
  for (;;) {
    const bool last_try = std::chrono::steady_clock::now() >= deadline;
    if (predicate()) {
      return true;
    }
    if (last_try) {
      return false;
    }
    std::this_thread::sleep_for(pause);
    pause = std::min<std::chrono::microseconds>(pause * 2, std::chrono::milliseconds{10});
  }
}

/// The same for set-up code: throws, saying `what` it waited for.
template <class Predicate>
void wait_until(const std::string& what, Predicate&& predicate,
                std::chrono::nanoseconds timeout = patience) {
  if (!eventually(predicate, timeout)) {
    throw std::runtime_error{"gave up waiting until " + what};
  }
}

}  // namespace redlatch::test
