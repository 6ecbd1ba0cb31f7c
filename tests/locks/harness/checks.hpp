#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <optional>
#include <ostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/detail/os/platform.hpp>

#include "locks/harness/any_lock.hpp"
#include "support/eventually.hpp"

namespace redlatch {

inline std::ostream& operator<<(std::ostream& out, release_result result) {
  if (result == release_result::unconfirmed) {
    return out << "unconfirmed";
  }
  return out << (result == release_result::released ? "released" : "lost");
}

}  // namespace redlatch

namespace redlatch::test {

// Otherwise, in a file that includes the test kit, this name would mean `redlatch::testing`.
namespace testing = ::testing;  // NOLINT(misc-unused-alias-decls)

using namespace std::chrono_literals;
using std::chrono::milliseconds;

/// What a busy machine may add to a time that is promised.
inline constexpr milliseconds slack = 1s;
/// Short enough to wait out, and long enough to be renewed on a busy machine. The default ttl is
/// longer than `patience`, so a key that goes `eventually` was released and did not expire.
inline constexpr milliseconds short_ttl = 1s;

#ifdef __has_feature
#define REDLATCH_HAS_FEATURE(name) __has_feature(name)
#else
#define REDLATCH_HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_THREAD__) || REDLATCH_HAS_FEATURE(thread_sanitizer)
inline constexpr bool thread_sanitized = true;
#else
inline constexpr bool thread_sanitized = false;
#endif
#if REDLATCH_ADDRESS_SANITIZER
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = thread_sanitized;
#endif

/// Whole milliseconds, which GoogleTest can print.
constexpr long long ms(std::chrono::nanoseconds time) {
  return std::chrono::duration_cast<milliseconds>(time).count();
}

class stopwatch {
 public:
  [[nodiscard]] long long elapsed_ms() const { return ms(clock::now() - started_); }

 private:
  clock::time_point started_ = clock::now();
};

/// Whether `action` throws a `redlatch::error` with this code, and with `text` in its message.
template <class Action>
testing::AssertionResult fails_with(errc code, Action&& action, const std::string& text = {}) {
  try {
    static_cast<void>(action());
  } catch (const error& thrown) {
    const std::string message = thrown.what();
    if (thrown.code() == code && message.find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "it threw: " << message;
  }
  return testing::AssertionFailure() << "it did not throw";
}

/// The result of `action`, or false while the servers are unavailable.
template <class Action>
bool unless_unavailable(Action action) {
  try {
    return action();
  } catch (const error& thrown) {
    if (thrown.code() != errc::unavailable) {
      throw;
    }
    return false;
  }
}

/// Whether `predicate` holds whenever it is asked during `period`.
template <class Predicate>
bool throughout(milliseconds period, Predicate predicate) {
  return !eventually([&] { return !predicate(); }, period);
}

inline lease or_empty(std::optional<lease> taken) { return taken ? std::move(*taken) : lease{}; }

/// Waits for a lock, but not for ever: a test that is wrong gets an empty lease and does not hang.
template <class Lock>
lease take(Lock& lock, milliseconds timeout = patience) {
  return or_empty(lock.try_acquire_for(timeout, {}));
}

/// Whether one try gets the lock, which is then released.
template <class Lock>
bool is_free(Lock& lock) {
  return lock.try_acquire().has_value();
}

template <class Action>
auto in_background(Action action) {
  return std::async(std::launch::async, std::move(action));
}

template <class Lock>
std::future<lease> take_in_background(Lock& lock, milliseconds timeout = patience) {
  return in_background([&lock, timeout] { return take(lock, timeout); });
}

template <class Result>
bool still_waits(const std::future<Result>& result, milliseconds period = 50ms) {
  return result.wait_for(period) == std::future_status::timeout;
}

/// Runs `body(index)` on `count` threads, and passes on what they throw.
inline void on_threads(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::vector<std::future<void>> running;
  running.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    running.push_back(in_background([&body, index] { body(index); }));
  }
  for (auto& each : running) {
    each.get();
  }
}

/// Adds one, in a way that loses counts unless callers take turns.
inline void count_slowly(int& counter) {
  const int seen = counter;
  std::this_thread::sleep_for(100us);
  counter = seen + 1;
}

/// Whether the lease's stop token fires, and the lease is then invalid.
inline bool hears_of_loss(const lease& held) {
  const auto lost = held.stop_token();
  return eventually([&] { return lost.stop_requested(); }) && !held.valid();
}

/// Whether the server comes to have exactly `count` waiters in a lock's queue.
inline bool queue_reaches(std::size_t count, const any_client& observer, const std::string& name) {
  return eventually([&] { return observer.inspect(name).waiters == count; });
}

/// Leads a waiter for both `first` and `second`, who is in the queue of `first` behind `held`, from
/// one to the other until it keeps `first` while it waits. Returns the hold of `second`.
template <class Lock>
lease outlast_the_hasty_passes(lease held, Lock& first, Lock& second, const any_client& observer) {
  for (Lock* next : {&second, &first, &second}) {
    const Lock& last = next == &first ? second : first;
    EXPECT_TRUE(queue_reaches(1, observer, std::string{last.name()}));
    held = take(*next);
  }
  EXPECT_TRUE(queue_reaches(1, observer, std::string{second.name()}));
  return held;
}

/// Whether the client gets `count` more renewals confirmed.
inline bool renews(const any_client& holder, std::size_t count = 1) {
  const auto wanted = holder.stats().renewals + count;
  return eventually([&] { return holder.stats().renewals >= wanted; });
}

}  // namespace redlatch::test
