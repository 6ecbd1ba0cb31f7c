#pragma once

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/os/steady_condition.hpp>
#include <redlatch/detail/os/thread.hpp>
#include <redlatch/detail/os/wakeup_fd.hpp>
#include <redlatch/detail/quorum/timer.hpp>
#include <redlatch/detail/runtime/blocked_call.hpp>
#include <redlatch/detail/runtime/poll_policy.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail {

/// A request that knows what to do with its replies.
struct errand : request {
  errand() = default;
  errand(const errand&) = delete;
  errand& operator=(const errand&) = delete;
  virtual ~errand() = default;
  virtual void finished() = 0;
};

/// The event loop under the engine's state machines. It has no thread of its own to hop to: a
/// caller that finds it idle drives it, and so sends and reads for everybody, while the others
/// sleep. The watchdog thread drives when there is work and no caller, and while the callers are a
/// crowd: one steady driver then keeps the engine's state in one core's cache.
///
/// One mutex guards the whole engine. It is released while polling, and no user code runs under it.
class reactor {
 public:
  using lock_type = std::unique_lock<std::mutex>;
  using clock_source = clock::time_point (*)() noexcept;
  using listener = std::function<void(std::size_t node, const notice&)>;

  reactor(node_list nodes, clock_source time) : nodes_{std::move(nodes)}, time_{time} {}

  /// Starts the watchdog thread.
  void start(listener on_notice) {
    on_notice_ = std::move(on_notice);
    thread_ = start_thread("redlatch-watch", [this](const std::stop_token& stop) { watch(stop); });
  }

  /// Ends the watchdog thread. No caller may be left.
  void stop() noexcept {
    {
      const lock_type guard = lock();
      thread_.request_stop();
      idle_.notify_one();
      bell_.signal();
    }
    thread_.join();
  }

  [[nodiscard]] lock_type lock() { return lock_type{mutex_}; }
  [[nodiscard]] clock::time_point now() const noexcept { return time_(); }
  [[nodiscard]] const node_list& nodes() const noexcept { return nodes_; }

  void set(timer& which, clock::time_point when, std::function<void()> action) {
    which.set(timers_, when, std::move(action));
  }

  void submit(std::size_t node, errand& job) {
    ++open_;
    changed_ = true;
    nodes_[node]->submit(job);
  }

  /// Finishes a job that was not submitted, later and not inside the present call.
  void bounce(errand& job) {
    ++open_;
    changed_ = true;
    bounced_.push_back(&job);
  }

  /// Says that a node was given something to send, other than by `submit`.
  void touch() noexcept { changed_ = true; }

  /// Ends a caller's `perform`.
  void finish(caller& who) {
    who.done = true;
    sleepers_.dismiss(who);
    changed_ = changed_ || &who == driver_;
  }

  /// Has `me.start` run under the mutex, and blocks until `finish(me)`. The driver runs it
  /// if it is about to look anyway.
  void perform(caller& me) noexcept {
    lock_type held{mutex_, std::defer_lock};
    if (attentive_) {
      sleepers_.drop_off(me);
      // The driver collects after it clears this, so one of the two sees the other.
      if (!attentive_) {
        held.lock();
        sleepers_.collect();
        leave(held);
      }
      me.sleep(crowded_);
    } else {
      held.lock();
      me.start();
      drive_or_sleep(held, me);
    }
    while (!me.dismissed) {
      held.lock();
      drive_or_sleep(held, me);
    }
  }

  /// Drives until every request has finished, or `deadline`. For after `stop`.
  void drain(lock_type& held, clock::time_point deadline) noexcept {
    timer limit;
    set(limit, deadline, [] {});
    caller me;
    drive(held, me, [&] { return open_ > 0 && now() < deadline; });
  }

  /// Releases the mutex, after seeing to it that somebody acts on what was changed under it.
  void leave(lock_type& held) noexcept {
    bool ring = false;
    if (driver_ != nullptr) {
      ring = !rung_ && ((changed_ && !attentive_) || next_timer() < polls_.wake_at);
      rung_ = rung_ || ring;
    } else {
      sleepers_.collect();
      prepare();
      hand_over();
    }
    unlock_and_wake(held, ring);
  }

 private:
  // How long unfinished work may wait for another caller before the watchdog thread takes it.
  static constexpr std::chrono::milliseconds handover_time{1};
  // Timed waits stand still during suspend, so none is longer than this.
  static constexpr std::chrono::seconds longest_sleep{1};

  [[nodiscard]] clock::time_point next_timer() const noexcept {
    return timers_.empty() ? never : timers_.begin()->first;
  }

  [[nodiscard]] bool busy() const noexcept { return open_ > 0 || polls_.busy; }

  // Releases the mutex.
  void drive_or_sleep(lock_type& held, caller& me) {
    if (!me.done && driver_ != nullptr) {
      sleepers_.admit(me);
      leave(held);
      me.sleep(crowded_);
      return;
    }
    if (!me.done) {
      drive(held, me, [&me] { return !me.done; });
    }
    me.dismissed = true;
    leave(held);
  }

  void unlock_and_wake(lock_type& held, bool ring = false) noexcept {
    const std::vector<caller*> roused = sleepers_.take_roused();
    if (ring) {
      bell_.signal();
    }
    held.unlock();
    for (caller* each : roused) {
      each->wake();
    }
  }

  void hand_over() {
    if (!sleepers_.empty() && !crowded_) {
      sleepers_.rouse_one();
      return;
    }
    const auto needed = crowded_
                            ? polls_.now
                            : std::min(polls_.wake_at, busy() ? polls_.now + handover_time : never);
    if (needed < alarm_) {
      alarm_ = needed;
      idle_.notify_one();
    }
  }

  void prepare() {
    polls_.descriptors.clear();
    polls_.watch(bell_.descriptor(), POLLIN);
    polls_.now = now();
    polls_.wake_at = bounced_.empty() ? next_timer() : polls_.now;
    polls_.busy = false;
    for (const auto& each : nodes_) {
      each->prepare(polls_);
    }
    changed_ = false;
  }

  template <class Condition>
  void drive(lock_type& held, caller& me, Condition more) noexcept {
    driver_ = &me;
    for (gather(); more(); gather()) {
      turn(held);
    }
    update(attentive_, false);
    driver_ = nullptr;
  }

  // A needless store would take the cache line from every caller.
  static void update(std::atomic<bool>& flag, bool value) noexcept {
    if (flag != value) {
      flag = value;
    }
  }

  // For the driver alone: `prepare` rewrites what it polls.
  void collect() {
    sleepers_.collect([this](std::size_t begun) {
      if (begun % pace::batch_size == 0) {
        prepare();
        changed_ = true;
      }
    });
  }

  void gather() {
    collect();
    pace_.observe({changed_, open_, sleepers_.size()}, clock::now());
    update(crowded_, pace_.crowded());
    update(attentive_, pace_.attentive());
    collect();
  }

  // Returns whether any descriptor is ready.
  bool poll(clock::duration patience) noexcept {
    const timespec limit{patience.count() / 1'000'000'000, patience.count() % 1'000'000'000};
    return ::ppoll(polls_.descriptors.data(), polls_.descriptors.size(), &limit, nullptr) > 0;
  }

  bool spin() noexcept {
    bool caught = false;
    for (const auto limit = clock::now() + pace::spin_time; !caught && clock::now() < limit;) {
      caught = poll({});
    }
    pace_.spun(caught);
    return caught;
  }

  void turn(lock_type& held) {
    prepare();
    const clock::duration longest =
        attentive_ ? clock::duration{pace::batching_time} : longest_sleep;
    const auto patience = std::min(time_until(polls_.wake_at, polls_.now), longest);
    unlock_and_wake(held);
    if (pace_.yields()) {
      std::this_thread::yield();
      poll({});
    } else if (patience <= pace::spin_time || !pace_.spins() || !spin()) {
      poll(patience);
    }
    held.lock();
    if (std::exchange(rung_, false) || polls_.descriptors.front().revents != 0) {
      bell_.drain();
    }
    polls_.now = now();
    dispatch();
  }

  void dispatch() {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      nodes_[index]->advance(polls_, results_);
      results_.finished.insert(results_.finished.end(), bounced_.begin(), bounced_.end());
      bounced_.clear();
      for (request* each : results_.finished) {
        --open_;
        static_cast<errand*>(each)->finished();
      }
      for (const notice& each : results_.notices) {
        on_notice_(index, each);
      }
      results_.finished.clear();
      results_.notices.clear();
    }
    // An action that sets its timer for the present gets the next turn, so that I/O comes between.
    while (next_timer() < polls_.now) {
      timers_.begin()->second->fire();
    }
  }

  void watch(const std::stop_token& stop) noexcept {
    caller me;
    for (lock_type held = lock(); !stop.stop_requested();) {
      const clock::duration left = time_until(alarm_, now());
      if (left > clock::duration::zero()) {
        idle_.wait_for(held, std::min<clock::duration>(left, longest_sleep));
        continue;
      }
      // Whoever stops driving sets the alarm again.
      alarm_ = never;
      if (driver_ == nullptr) {
        prepare();
        drive(held, me, [&] {
          const bool due = std::min(polls_.wake_at, next_timer()) <= now();
          return (crowded_ || ((due || busy()) && sleepers_.empty())) && !stop.stop_requested();
        });
        leave(held);
        held.lock();
      }
    }
  }

  node_list nodes_;
  clock_source time_;
  listener on_notice_;
  std::mutex mutex_;
  wakeup_fd bell_;
  timer_queue timers_;
  poll_set polls_;
  progress results_;
  std::vector<request*> bounced_;
  std::size_t open_ = 0;
  caller* driver_ = nullptr;
  dormitory sleepers_;
  // The driver's poll is short, so it need not be rung, and it will collect at the door.
  std::atomic<bool> attentive_ = false;
  std::atomic<bool> crowded_ = false;
  // The driver's alone, so it needs no mutex. It goes by the real clock, as ours may stand still.
  pace pace_;
  bool changed_ = false;  // Since the last `prepare`.
  bool rung_ = false;
  steady_condition idle_;
  clock::time_point alarm_ = never;
  std::jthread thread_;
};

}  // namespace redlatch::detail
