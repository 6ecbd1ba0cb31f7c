#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/detail/os/steady_condition.hpp>
#include <redlatch/detail/os/thread.hpp>

namespace redlatch::detail {

/// Where user code runs. One thread does, until a callback blocks while others wait: `relieve` then
/// adds threads, which end as soon as the queue is empty.
class callbacks {
 public:
  using job = std::function<void()>;

  callbacks() { add_runner(); }
  callbacks(const callbacks&) = delete;
  callbacks& operator=(const callbacks&) = delete;

  /// Lets the queue run dry, but leaves a callback behind rather than hang on it. It may be called
  /// from a callback, when that drops the last handle.
  ~callbacks() {
    std::unique_lock lock{shared_->mutex};
    shared_->closing = true;
    shared_->work.notify_all();
    const auto& ids = shared_->runners;
    const auto own = std::count(ids.begin(), ids.end(), std::this_thread::get_id());
    shared_->ended.wait_for(lock, std::chrono::seconds{1},
                            [&] { return std::cmp_equal(ids.size(), own); });
  }

  void post(job work) {
    const std::scoped_lock guard{shared_->mutex};
    shared_->jobs.push_back(std::move(work));
    shared_->work.notify_one();
  }

  /// To be called every millisecond or so while it returns true, which means that jobs are waiting.
  bool relieve() noexcept {
    std::unique_lock lock{shared_->mutex};
    if (shared_->jobs.empty()) {
      return false;
    }
    const auto now = std::chrono::steady_clock::now();
    const bool stuck = shared_->running == shared_->runners.size() &&
                       now - shared_->last_start > std::chrono::milliseconds{1};
    // Doubling gets past any number of blocking callbacks in a few steps.
    const std::size_t more = stuck ? std::min(shared_->runners.size(), shared_->jobs.size()) : 0;
    lock.unlock();
    try {
      for (std::size_t added = 0; added < more; ++added) {
        add_runner();
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next call tries again
    }
    return true;
  }

 private:
  struct state {
    std::mutex mutex;
    std::condition_variable work;
    steady_condition ended;
    std::deque<job> jobs;
    std::vector<std::thread::id> runners;
    std::size_t running = 0;
    std::chrono::steady_clock::time_point last_start;
    bool closing = false;
  };

  void add_runner() {
    const std::scoped_lock guard{shared_->mutex};
    const bool lasting = shared_->runners.empty();
    auto thread = start_thread(
        "redlatch-call",
        [shared = shared_, lasting](const std::stop_token&) { run(*shared, lasting); });
    shared_->runners.push_back(thread.get_id());
    thread.detach();
  }

  static void run(state& shared, bool lasting) noexcept {
    std::unique_lock lock{shared.mutex};
    for (;;) {
      shared.work.wait(lock, [&] { return !shared.jobs.empty() || shared.closing || !lasting; });
      if (shared.jobs.empty()) {
        break;
      }
      job next = std::move(shared.jobs.front());
      shared.jobs.pop_front();
      ++shared.running;
      shared.last_start = std::chrono::steady_clock::now();
      lock.unlock();
      std::exchange(next, nullptr)();
      lock.lock();
      --shared.running;
    }
    std::erase(shared.runners, std::this_thread::get_id());
    shared.ended.notify_one();
  }

  std::shared_ptr<state> shared_ = std::make_shared<state>();
};

}  // namespace redlatch::detail
