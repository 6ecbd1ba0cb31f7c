#pragma once

#include <semaphore.h>

namespace redlatch::detail {

/// Lets one thread sleep until another wakes it. Unlike `std::binary_semaphore`, the sleeper may
/// destroy it as soon as it wakes.
class thread_semaphore {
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
};

}  // namespace redlatch::detail
