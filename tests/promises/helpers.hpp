#pragma once

#include <algorithm>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "locks/harness/fixtures.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {

/// A wait on a thread of its own. It is cancelled at the latest when this object is destroyed.
class background_wait {
 public:
  explicit background_wait(lock_ptr lock)
      : result_{in_background([lock = std::move(lock), stop = stop_.get_token()] {
          return or_empty(lock->acquire(stop));
        })} {}
  background_wait(const background_wait&) = delete;
  background_wait& operator=(const background_wait&) = delete;
  ~background_wait() { stop_.request_stop(); }

  [[nodiscard]] bool ends_within(milliseconds period) const {
    return !still_waits(result_, period);
  }

  /// Cancels the wait if it goes on, and gives what it got or throws what it threw.
  lease finish() {
    stop_.request_stop();
    return result_.get();
  }

 private:
  std::stop_source stop_;
  std::future<lease> result_;
};

/// Keeps what a client reports. It must outlive the client.
class event_log {
 public:
  [[nodiscard]] client_options options() {
    return {.on_event = [this](const event& news) {
      const std::scoped_lock guard{mutex_};
      events_.push_back(news);
    }};
  }

  /// Waits for the first event of this type. Throws if none comes.
  [[nodiscard]] event first(event_type type) {
    event result;
    wait_until(std::string{to_string(type)} + " is reported", [&] {
      const std::scoped_lock guard{mutex_};
      const auto found = std::ranges::find(events_, type, &event::type);
      result = found == events_.end() ? event{} : *found;
      return found != events_.end();
    });
    return result;
  }

 private:
  std::mutex mutex_;
  std::vector<event> events_;
};

/// Takes the mutexes named 0, 1 and so on, many at a time. Their leases do not wait for a release.
inline std::vector<lease> hold_numbered_names(const test_client& owner, std::size_t count,
                                              milliseconds ttl) {
  constexpr std::size_t threads = 20;
  std::vector<lease> held(count);
  on_threads(threads, [&](std::size_t first) {
    for (std::size_t index = first; index < count; index += threads) {
      held[index] =
          owner.open<mutex>(std::to_string(index), {.ttl = ttl, .wait_for_release = false})
              .acquire();
    }
  });
  return held;
}

/// Whether the server is Redis 7 or later, or Valkey.
inline bool is_redis_7(const server& node) { return std::stoi(node.info("redis_version")) >= 7; }

}  // namespace redlatch::test
