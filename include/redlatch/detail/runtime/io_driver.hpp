#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <redlatch/detail/os/platform.hpp>
#include <redlatch/detail/os/poll.hpp>
#include <redlatch/detail/os/steady_condition.hpp>
#include <redlatch/detail/os/thread.hpp>
#include <redlatch/detail/os/wakeup_fd.hpp>
#include <redlatch/detail/quorum/node_group.hpp>
#include <redlatch/detail/runtime/blocked_call.hpp>
#include <redlatch/detail/runtime/deliveries.hpp>
#include <redlatch/detail/util/block_cache.hpp>

namespace redlatch::detail {

/// Runs an `event_loop` on real threads. One mutex guards the whole engine. It is released while
/// polling, and no user code runs under it.
///
/// The *driver* is the one thread that polls, for everybody. A blocking call that finds no driver
/// drives, which saves it two thread switches. The I/O thread, which is the watchdog, drives at all
/// other times: for renewals, long waits and asynchronous calls, and under high concurrency.
///
/// If a user's thread ran a signal handler while it drove or had the mutex, the whole client would
/// stand still. So its signals are blocked then, and it drives only for a moment.
class io_driver {
 public:
  io_driver(node_group& nodes, expiry_watcher& watcher)
      : loop_{nodes.loop}, round_trip_{nodes.health.front().round_trip}, watcher_{watcher} {}

  void start() {
    thread_ = start_thread("redlatch-watch",
                           [this](const std::stop_token& stop) { run_io_thread(stop); });
  }

  /// Ends the I/O thread. No call may be open.
  void stop() noexcept {
    if (thread_.joinable()) {
      locked([this] {
        thread_.request_stop();
        interrupt();
      });
      thread_.join();
    }
  }

  [[nodiscard]] bool on_io_thread() const noexcept {
    return thread_.get_id() == std::this_thread::get_id();
  }

  /// Runs a function under the mutex, on this thread, after the calls that came before it.
  template <class Function>
  std::invoke_result_t<Function> locked(Function function) {
    struct section {
      io_driver& driver;
      blocked_signals no_signals{};
      lock_type held{driver.mutex_};
      ~section() { driver.unlock_and_schedule(held); }
    };
    section entered{*this};  // NOLINT(misc-const-correctness): its destructor unlocks
    inbox_.start_all();
    return function();
  }

  /// Has a call started soon, in order. It never waits for I/O.
  void post(queued_call& call) noexcept {
    const bool is_full = inbox_.push(call) > inbox_limit;
    // The driver empties the inbox after it clears this, so one of the two sees the other.
    if (!short_polls_ || is_full) {
      locked([] {});
    }
  }

  /// Has `start` run under the mutex, perhaps on another thread, and blocks until `finish(me)`.
  template <class Start>
  void perform(blocked_call& me, Start start) noexcept {
    if (short_polls_) {
      queued_blocked_call<Start> queued{sleepers_, me, start};
      post(queued);
      me.sleep(policy_, patience_);
    } else {
      drive_or_sleep(me, start);
    }
    while (!me.can_leave) {
      drive_or_sleep(me, [] {});
    }
  }

  // These three need the mutex.

  void finish(blocked_call& call) {
    call.done = true;
    sleepers_.wake_finished(call);
  }

  /// While an asynchronous call is open, the I/O thread drives if nobody else does.
  void begin_async() noexcept { ++async_calls_; }

  /// `deliver` runs once the mutex is released.
  void finish_async(bool only_posts, callback_pool::job deliver) {
    --async_calls_;
    ++undelivered_;
    deliveries_.add(only_posts, std::move(deliver));
  }

  /// Ends the I/O thread's sleep and the driver's poll. It needs the mutex.
  void interrupt() noexcept {
    io_thread_idle_.notify_one();
    wakeup_.signal();
  }

  /// Whether some thread has yet to run the `deliver` of an asynchronous call.
  [[nodiscard]] bool delivering() const noexcept { return undelivered_ > 0; }

  /// Drives until every request has finished, or for `timeout`. For after `stop`.
  void drain(clock::duration timeout) noexcept {
    lock_type held{mutex_};
    blocked_call me;
    me.drives_until = clock::now() + timeout;
    drive(held, me, [&] {
      return (loop_.open_requests() > 0 || loop_.dirty()) && clock::now() < me.drives_until;
    });
  }

 private:
  using lock_type = std::unique_lock<std::mutex>;

  // Timed waits stand still during suspend, so none is longer than this.
  static constexpr std::chrono::seconds longest_sleep{1};
  // A call's deadline begins when it leaves the inbox, and no renewal is sent while the inbox is
  // emptied. So a thread that finds more calls than this there starts them itself.
  static constexpr std::size_t inbox_limit = 2000;
  // AddressSanitizer finds a use after free only if the memory was really freed.
  static constexpr std::size_t cached_blocks =
      REDLATCH_ADDRESS_SANITIZER ? 0 : poll_policy::calls_per_turn;

  [[nodiscard]] bool busy() const noexcept { return loop_.open_requests() > 0 || polls_.busy; }
  [[nodiscard]] bool calls_wait() const noexcept { return !sleepers_.empty() || async_calls_ > 0; }

  // Many releases can be one request, so the calls that have just `started` count too.
  [[nodiscard]] poll_policy::load load(bool fresh, std::size_t started = 0) const noexcept {
    return {fresh, std::max(loop_.open_requests(), started), sleepers_.size() + async_calls_,
            driver_->drives_until != never, round_trip_};
  }

  template <class Start>
  void drive_or_sleep(blocked_call& me, Start&& start) {
    bool sleeps = false;
    {
      const blocked_signals no_signals;
      lock_type held{mutex_};
      inbox_.start_all();
      start();
      if (driver_ == nullptr && !me.done) {
        drive(held, me, [&me] { return !me.done && clock::now() < me.drives_until; });
      }
      sleeps = !me.done;
      me.can_leave = me.done;
      if (sleeps) {
        sleepers_.add(me);
      }
      unlock_and_schedule(held);
    }
    if (sleeps) {
      me.sleep(policy_, patience_);
    }
  }

  // Releases the mutex, after seeing to it that somebody acts on what was changed under it.
  void unlock_and_schedule(lock_type& held) noexcept {
    if (driver_ == nullptr) {
      inbox_.start_all();
      prepare(polls_);
      choose_next_driver();
    } else if (!driver_woken_ && !short_polls_ && write_and_check_driver()) {
      driver_woken_ = true;
      wakeup_.signal();
    }
    unlock_and_wake(held);
  }

  // This thread writes what it has added, so the driver need wake only to poll differently, or to
  // take over the writing when calls come so fast that they had better go out together. Returns
  // whether it must wake.
  bool write_and_check_driver() {
    if (loop_.dirty()) {
      prepare(other_polls_);
      polls_outdated_ = true;
      const auto same = [](const pollfd& a, const pollfd& b) {
        return a.fd == b.fd && a.events == b.events;
      };
      if (other_polls_.wake_at < poll_ends_at_ || poll_policy::is_concurrent(load(true)) ||
          !std::ranges::equal(other_polls_.descriptors, polls_.descriptors, same)) {
        return true;
      }
    }
    return driver_->done || loop_.next_timer() < poll_ends_at_;
  }

  void unlock_and_wake(lock_type& held) noexcept {
    const std::vector<blocked_call*> woken = sleepers_.take_woken();
    deliveries due = std::exchange(deliveries_, {});
    held.unlock();
    for (blocked_call* each : woken) {
      each->wake_up.post();
    }
    if (due.size() > 0) {
      due.run(watcher_);
      undelivered_ -= due.size();
    }
  }

  // A thread that is woken to drive may be busy in a signal handler. So the I/O thread also wakes
  // soon, and drives if nobody else does.
  void choose_next_driver() {
    const bool caller_takes_over =
        !policy_.high_concurrency() && async_calls_ == 0 && sleepers_.wake_to_drive();
    auto needed = polls_.wake_at;
    if (policy_.high_concurrency() || (calls_wait() && !caller_takes_over)) {
      needed = polls_.now;
    } else if (caller_takes_over) {
      needed = std::min(needed, polls_.now + poll_policy::takeover_time);
    } else if (busy()) {
      needed = std::min(needed, polls_.now + poll_policy::background_takeover_time);
    }
    if (needed < io_thread_wake_at_) {
      io_thread_wake_at_ = needed;
      io_thread_idle_.notify_one();
    }
  }

  void prepare(poll_set& polls) {
    polls.descriptors.clear();
    polls.watch(wakeup_.descriptor(), POLLIN);
    loop_.prepare(polls);
  }

  template <class Condition>
  void drive(lock_type& held, blocked_call& me, Condition more) noexcept {
    driver_ = &me;
    for (start_queued_calls(); more(); start_queued_calls()) {
      run_once(held, me);
    }
    update(short_polls_, false);
    driver_ = nullptr;
  }

  // A needless store would take the cache line from every caller.
  template <class T>
  static void update(std::atomic<T>& flag, T value) noexcept {
    if (flag != value) {
      flag = value;
    }
  }

  void start_queued_calls() {
    const std::size_t open_before = loop_.open_requests();
    const bool waits = policy_.wait_for_callers(inbox_.size(), sleepers_.to_wake(), clock::now());
    const std::size_t started = waits ? 0 : inbox_.start(poll_policy::calls_per_turn);
    // A release is posted before it is sent, and the policy must count it as an open request.
    loop_.run_posted();
    const bool fresh = std::exchange(polls_outdated_, false) || started > 0 || loop_.dirty();
    poll_policy::load seen = load(fresh, started);
    seen.sent_calls = loop_.open_requests() > open_before ? started : 0;
    policy_.observe(seen, clock::now());
    update(patience_, policy_.callers_patience());
    update(short_polls_, policy_.short_polls());
    if (!short_polls_) {
      inbox_.start_all();
    }
  }

  // Finished calls are woken only after `prepare`, so what they left to send is written by then.
  void run_once(lock_type& held, const blocked_call& me) {
    prepare(polls_);
    const clock::duration longest = short_polls_ ? policy_.longest_short_poll() : longest_sleep;
    const auto timeout = me.done || inbox_.has_backlog()
                             ? clock::duration::zero()
                             : std::min({time_until(polls_.wake_at, polls_.now),
                                         time_until(me.drives_until, clock::now()), longest});
    poll_ends_at_ = polls_.now + timeout;
    unlock_and_wake(held);
    policy_.wait(timeout, [this](clock::duration limit) {
      return poll_descriptors(polls_.descriptors, limit);
    });
    held.lock();
    if (std::exchange(driver_woken_, false) || polls_.descriptors.front().revents != 0) {
      wakeup_.drain();
    }
    // A connection may expect the results for what its latest `prepare` asked.
    if (polls_outdated_) {
      prepare(polls_);
      poll_descriptors(polls_.descriptors, {});
    }
    loop_.dispatch(polls_);
  }

  void run_io_thread(const std::stop_token& stop) noexcept {
    blocked_call me;
    me.drives_until = never;
    for (lock_type held{mutex_}; !stop.stop_requested();) {
      const clock::duration left = time_until(io_thread_wake_at_, loop_.now());
      if (left > clock::duration::zero()) {
        io_thread_idle_.wait_for(held, std::min<clock::duration>(left, longest_sleep));
        continue;
      }
      if (driver_ != nullptr) {
        // This saves the caller waking this thread, if it leaves a request open when it returns.
        io_thread_wake_at_ = loop_.now() + poll_policy::background_takeover_time;
      } else {
        io_thread_wake_at_ = never;  // Whoever stops driving sets it again.
        const block_cache blocks{cached_blocks};
        prepare(polls_);
        drive(held, me, [&] {
          const bool due = std::min(polls_.wake_at, loop_.next_timer()) <= loop_.now();
          return (policy_.high_concurrency() || due || busy() || calls_wait()) &&
                 !stop.stop_requested();
        });
        unlock_and_schedule(held);
        held.lock();
      }
    }
  }

  event_loop& loop_;
  const clock::duration& round_trip_;
  expiry_watcher& watcher_;
  std::mutex mutex_;
  wakeup_fd wakeup_;
  poll_set polls_;        // The driver's.
  poll_set other_polls_;  // For a `prepare` while the driver polls.
  clock::time_point poll_ends_at_{};
  blocked_call* driver_ = nullptr;
  blocked_calls sleepers_;
  call_inbox inbox_{loop_};
  std::size_t async_calls_ = 0;
  deliveries deliveries_;
  std::atomic<std::size_t> undelivered_ = 0;
  // The driver's polls are short, so it need not be woken, and it will soon empty the inbox.
  std::atomic<bool> short_polls_ = false;
  std::atomic<poll_policy::patience> patience_{};
  // Only the driver changes it. It goes by the real clock, since a test may control the loop's.
  poll_policy policy_;
  bool polls_outdated_ = false;
  bool driver_woken_ = false;
  steady_condition io_thread_idle_;
  clock::time_point io_thread_wake_at_ = never;
  std::jthread thread_;
};

}  // namespace redlatch::detail
