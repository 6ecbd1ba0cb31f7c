#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/detail/api/non_blocking_scope.hpp>
#include <redlatch/detail/os/steady_condition.hpp>
#include <redlatch/detail/os/thread.hpp>

namespace redlatch::detail {

/// The queues of user code. A slow job in one never holds up another.
enum class callback_queue : std::uint8_t { stop_tokens, completions, events };

/// Where user code runs. One thread does, until jobs have to wait for one that is slow.
/// `grow_if_blocked` then adds threads, up to a limit for each queue. They end when idle.
class callback_pool {
 public:
  using job = std::function<void()>;

  static constexpr std::size_t max_stop_token_threads = 256;
  static constexpr std::size_t max_completion_threads = 64;

  callback_pool() { add_thread(); }
  callback_pool(const callback_pool&) = delete;
  callback_pool& operator=(const callback_pool&) = delete;

  /// Waits up to a second for the queued callbacks. One that takes longer keeps running. It may be
  /// called from a callback, when that drops the last handle.
  ~callback_pool() {
    std::unique_lock lock{shared_->mutex};
    shared_->closing = true;
    shared_->work.notify_all();
    const auto& ids = shared_->threads;
    const auto own = std::count(ids.begin(), ids.end(), std::this_thread::get_id());
    shared_->ended.wait_for(lock, std::chrono::seconds{1},
                            [&] { return std::cmp_equal(ids.size(), own); });
  }

  /// Moves the jobs into a queue.
  void post(callback_queue which, std::span<job> jobs) {
    const auto now = clock::now();
    std::unique_lock lock{shared_->mutex};
    queue& to = shared_->queues.at(static_cast<std::size_t>(which));
    for (job& each : jobs) {
      to.jobs.emplace_back(now, std::move(each));
    }
    if (to.running < to.allowed) {
      lock.unlock();  // Or the thread would wake only to wait for the mutex.
      shared_->work.notify_one();
    }
  }

  /// Whether any job runs or waits.
  [[nodiscard]] bool has_jobs() const {
    const std::scoped_lock guard{shared_->mutex};
    return std::ranges::any_of(
        shared_->queues, [](const queue& each) { return each.running > 0 || !each.jobs.empty(); });
  }

  /// How many jobs of one queue run or wait.
  [[nodiscard]] std::size_t open_jobs(callback_queue which) const {
    const std::scoped_lock guard{shared_->mutex};
    const queue& counted = shared_->queues.at(static_cast<std::size_t>(which));
    return counted.running + counted.jobs.size();
  }

  /// Whether any job waits for a thread.
  [[nodiscard]] bool has_waiting_jobs() const {
    const std::scoped_lock guard{shared_->mutex};
    return std::ranges::any_of(shared_->queues,
                               [](const queue& each) { return !each.jobs.empty(); });
  }

  /// How many jobs have ended so far.
  [[nodiscard]] std::uint64_t jobs_ended() const {
    const std::scoped_lock guard{shared_->mutex};
    return shared_->jobs_ended;
  }

  /// To be called every millisecond or so while it returns true, which means that jobs are late.
  /// If no thread can start and none is free, the caller fires the waiting stop tokens itself.
  bool grow_if_blocked() noexcept {
    std::unique_lock lock{shared_->mutex};
    const auto now = clock::now();
    std::size_t wanted = 0;
    bool waiting = false;
    for (queue& each : shared_->queues) {
      waiting = waiting || each.late(now) || (each.urgent && !each.jobs.empty());
      wanted += each.running + each.threads_wanted(now);
    }
    std::size_t missing = wanted - std::min(wanted, shared_->threads.size());
    if (waiting) {
      shared_->work.notify_all();
    }
    lock.unlock();
    try {
      for (; missing > 0; --missing) {
        add_thread();
      }
    } catch (const error&) {
      fire_stop_tokens_here();  // The other jobs wait, and the next call tries again.
    }
    return waiting;
  }

 private:
  static constexpr std::chrono::milliseconds linger{100};

  struct queue {
    std::size_t limit;
    /// True for jobs with a deadline: it grows whenever they wait. Otherwise only when none starts.
    bool urgent = false;
    std::deque<std::pair<clock::time_point, job>> jobs{};
    std::size_t allowed = 1;
    std::size_t running = 0;
    clock::time_point last_start{};

    [[nodiscard]] bool ready() const noexcept { return !jobs.empty() && running < allowed; }

    [[nodiscard]] bool late(clock::time_point now) const noexcept {
      return !jobs.empty() && now - jobs.front().first > std::chrono::milliseconds{1};
    }

    // Doubling gets past many blocked callbacks in a few steps.
    std::size_t threads_wanted(clock::time_point now) {
      using std::chrono::milliseconds;
      if (running >= allowed && late(now) && (urgent || now - last_start > milliseconds{20})) {
        allowed = std::min(2 * allowed, limit);
      }
      return urgent || late(now) ? std::min(jobs.size(), allowed - running) : 0;
    }
  };

  struct state {
    std::mutex mutex;
    steady_condition work;
    steady_condition ended;
    // In the order of `callback_queue`.
    std::array<queue, 3> queues{{{max_stop_token_threads, true}, {max_completion_threads}, {1}}};
    std::vector<std::thread::id> threads;
    std::uint64_t jobs_ended = 0;
    bool closing = false;

    queue* next_ready() noexcept {
      const auto found = std::ranges::find_if(queues, &queue::ready);  // NOLINT(*-qualified-auto)
      return found == queues.end() ? nullptr : &*found;
    }

    [[nodiscard]] bool has_free_thread() const noexcept {
      std::size_t busy = 0;
      for (const queue& each : queues) {
        busy += each.running;
      }
      return busy < threads.size();
    }
  };

  void add_thread() {
    const std::scoped_lock guard{shared_->mutex};
    auto thread =
        start_thread("redlatch-call", [shared = shared_](const std::stop_token&) { run(*shared); });
    shared_->threads.push_back(thread.get_id());
    thread.detach();
  }

  void fire_stop_tokens_here() noexcept {
    // A callback may destroy the client, which joins this thread. So that must happen elsewhere.
    const non_blocking_scope scope;
    std::unique_lock lock{shared_->mutex};
    queue& tokens = shared_->queues.at(static_cast<std::size_t>(callback_queue::stop_tokens));
    while (tokens.ready() && !shared_->has_free_thread()) {
      run_first(*shared_, tokens, lock);
    }
  }

  static void run(state& shared) noexcept {
    std::unique_lock lock{shared.mutex};
    for (;;) {
      const bool last = shared.threads.size() == 1;
      shared.work.wait_for(lock, last ? std::chrono::hours{1} : linger,
                           [&] { return shared.next_ready() != nullptr || shared.closing; });
      if (queue* const from = shared.next_ready()) {
        run_first(shared, *from, lock);
      } else if (shared.closing || shared.threads.size() > 1) {
        break;
      }
    }
    std::erase(shared.threads, std::this_thread::get_id());
    shared.ended.notify_one();
  }

  static void run_first(state& shared, queue& from, std::unique_lock<std::mutex>& lock) {
    job next = std::move(from.jobs.front().second);
    from.jobs.pop_front();
    ++from.running;
    from.last_start = clock::now();
    lock.unlock();
    std::exchange(next, nullptr)();
    lock.lock();
    ++shared.jobs_ended;
    if (--from.running == 0 && from.jobs.empty()) {
      from.allowed = 1;
    }
  }

  std::shared_ptr<state> shared_ = std::make_shared<state>();
};

}  // namespace redlatch::detail
