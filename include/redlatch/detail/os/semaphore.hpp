#pragma once

#include <redlatch/detail/os/platform.hpp>

#ifdef REDLATCH_PORTABLE
#include <condition_variable>
#include <mutex>
#else
#include <semaphore.h>
#endif

namespace redlatch::detail {

/// Lets one thread sleep until another wakes it. Unlike `std::binary_semaphore`, the sleeper may
/// destroy it as soon as it wakes.
class thread_semaphore {
#ifdef REDLATCH_PORTABLE
 public:
  void post() noexcept {
    // If we notified after the unlock, the sleeper could have destroyed the condition by then.
    const std::scoped_lock held{mutex_};
    ++count_;
    posted_.notify_one();
  }

  [[nodiscard]] bool try_wait() noexcept {
    const std::scoped_lock held{mutex_};
    const bool posted = count_ > 0;
    count_ -= posted ? 1 : 0;
    return posted;
  }

  void wait() noexcept {
    std::unique_lock held{mutex_};
    posted_.wait(held, [this] { return count_ > 0; });
    --count_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  int count_ = 0;
#else
 public:
  // Linux keeps a process's private futexes in a table of a few buckets. Thousands of waiters there
  // would slow every wake-up in the process, so this one is declared shared.
  thread_semaphore() noexcept { ::sem_init(&semaphore_, 1, 0); }
  thread_semaphore(const thread_semaphore&) = delete;
  thread_semaphore& operator=(const thread_semaphore&) = delete;
  ~thread_semaphore() { ::sem_destroy(&semaphore_); }

  void post() noexcept { ::sem_post(&semaphore_); }

  [[nodiscard]] bool try_wait() noexcept { return ::sem_trywait(&semaphore_) == 0; }

  /// A signal does not end the wait.
  void wait() noexcept {
    while (::sem_wait(&semaphore_) != 0) {
    }
  }

 private:
  sem_t semaphore_{};
#endif
};

}  // namespace redlatch::detail
