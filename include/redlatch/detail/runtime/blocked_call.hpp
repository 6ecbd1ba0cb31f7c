#pragma once

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

namespace redlatch::detail {

/// A thread inside a blocking call. Its fields are guarded by the reactor's mutex.
class caller {
 public:
  // Linux keeps a process's private futexes in a table of a few buckets. Thousands of waiters there
  // would slow every wake-up in the process, so this one is declared shared.
  caller() noexcept { ::sem_init(&signal_, 1, 0); }
  caller(const caller&) = delete;
  caller& operator=(const caller&) = delete;
  ~caller() { ::sem_destroy(&signal_); }

  /// Blocks until `wake`. In a `crowd`, the others have enough to do to fill the time until the
  /// reply, and giving way to them costs much less than a sleep and a wake-up.
  void sleep(bool crowd) noexcept {
    using std::chrono::steady_clock;
    const auto limit =
        crowd ? steady_clock::now() + std::chrono::milliseconds{1} : steady_clock::time_point{};
    for (int turn = 0; crowd && turn < 32 && steady_clock::now() < limit; ++turn) {
      std::this_thread::yield();
      if (::sem_trywait(&signal_) == 0) {
        return;
      }
    }
    while (::sem_wait(&signal_) != 0) {
    }
  }

  /// The caller may be gone as soon as this has begun.
  void wake() noexcept { ::sem_post(&signal_); }

  /// Begins its work, under the mutex. It must not throw.
  std::function<void()> start;
  bool done = false;
  /// It has nothing left to do, not even to pass on the driving. It reads this without the mutex.
  bool dismissed = false;

 private:
  friend class dormitory;
  sem_t signal_{};
  caller* next_ = nullptr;
  std::size_t bed_ = 0;
  bool asleep_ = false;
};

/// The callers that sleep while another drives. Each sleep ends by exactly one `wake`.
class dormitory {
 public:
  [[nodiscard]] bool empty() const noexcept { return beds_.empty(); }

  [[nodiscard]] std::size_t size() const noexcept { return beds_.size(); }

  void admit(caller& who) {
    who.asleep_ = true;
    who.bed_ = beds_.size();
    beds_.push_back(&who);
  }

  /// Leaves a caller at the door, with its work not begun. Only this needs no mutex.
  void drop_off(caller& who) noexcept {
    who.next_ = door_.load(std::memory_order_relaxed);
    while (!door_.compare_exchange_weak(who.next_, &who)) {
    }
  }

  /// Admits those at the door, and begins their work in order of arrival.
  void collect() {
    collect([](std::size_t) {});
  }

  /// The same, and after each calls `step` with the number so far.
  template <class Step>
  void collect(Step step) {
    caller* first = nullptr;
    for (caller* each = door_.load() != nullptr ? door_.exchange(nullptr) : nullptr;
         each != nullptr;) {
      caller* const earlier = std::exchange(each->next_, first);
      first = std::exchange(each, earlier);
    }
    for (std::size_t begun = 0; first != nullptr; first = first->next_) {
      admit(*first);
      first->start();
      step(++begun);
    }
  }

  /// Marks a caller to be woken, if it sleeps.
  void dismiss(caller& who) {
    if (who.asleep_) {
      who.dismissed = true;
      rouse(who);
    }
  }

  /// Marks one caller to be woken so as to drive.
  void rouse_one() { rouse(*beds_.back()); }

  /// Those to wake. That is best done without the mutex, on which they would only block.
  std::vector<caller*> take_roused() noexcept { return std::exchange(roused_, {}); }

 private:
  void rouse(caller& who) {
    who.asleep_ = false;
    beds_[who.bed_] = beds_.back();
    beds_[who.bed_]->bed_ = who.bed_;
    beds_.pop_back();
    roused_.push_back(&who);
  }

  std::vector<caller*> beds_;
  std::vector<caller*> roused_;
  std::atomic<caller*> door_{nullptr};
};

}  // namespace redlatch::detail
