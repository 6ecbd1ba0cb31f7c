#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>
#include <utility>

#include <redlatch/detail/lock/expiry_queue.hpp>
#include <redlatch/detail/lock/observer.hpp>
#include <redlatch/detail/runtime/callback_pool.hpp>
#include <redlatch/detail/runtime/event_queue.hpp>

namespace redlatch::detail {

/// Has stop tokens fired and other user code run on time. Its thread keeps the `expiry_queue` and
/// grows the `callback_pool`. It does no I/O and never takes the engine's mutex. Only a slow stop
/// callback can delay it, and it runs those only if the pool has no free thread and cannot grow.
class expiry_watcher final : public observer {
 public:
  /// It takes `on_event` out of the options.
  expiry_watcher(client_options& options, const environment& outside)
      : environment_{outside},
        expiry_{options.clock_offset},
        events_{options.on_event
                    ? std::make_shared<event_queue>(std::exchange(options.on_event, nullptr))
                    : nullptr},
        thread_{start_thread("redlatch-alarm", [this](const std::stop_token&) { run(); })} {}

  expiry_watcher(const expiry_watcher&) = delete;
  expiry_watcher& operator=(const expiry_watcher&) = delete;

  ~expiry_watcher() override {
    {
      const std::scoped_lock guard{mutex_};
      stopping_ = true;
      changed_.notify_one();
    }
    thread_.join();
    pool_.reset();
    if (events_) {
      events_->clear();  // What they refer to may be gone once the client is.
    }
  }

  /// A hold's stop token. The caller has the engine's mutex.
  std::stop_token stop_token(const hold_ptr& hold) {
    if (!hold->signal) {
      hold->signal = std::make_unique<stop_signal>();
      const std::scoped_lock guard{mutex_};
      if (hold->validity.stands(environment_.now()) && !client_closing_) {
        expiry_.add(hold);
        expire(hold.get());
        wake_if_before(expiry_.next_due());
      } else {
        signal_of(*hold).source.request_stop();  // Nobody can have given it a callback yet.
      }
    }
    return signal_of(*hold).source.get_token();
  }

  /// A hold's stop token if it has fired or is about to, and otherwise one that never can. The
  /// caller has the engine's mutex.
  std::stop_token token_if_firing(const hold& hold) {
    if (!hold.signal) {
      return {};
    }
    const std::scoped_lock guard{mutex_};
    return signal_of(hold).firing ? signal_of(hold).source.get_token() : std::stop_token{};
  }

  /// Has the pool run a job. The job may destroy this.
  void post(callback_queue which, callback_pool::job work) { post_all(which, {&work, 1}); }

  /// The same for several, which it moves from.
  void post_all(callback_queue which, std::span<callback_pool::job> jobs) {
    const std::scoped_lock guard{mutex_};
    post_locked(which, jobs);
  }

  /// For a clock that may have skipped: fires the tokens that are due. Returns when more will be.
  clock::time_point catch_up() {
    const std::scoped_lock guard{mutex_};
    expire();
    changed_.notify_one();
    return expiry_.next_due();
  }

  [[nodiscard]] bool runs_callbacks() const { return pool_->has_jobs(); }
  [[nodiscard]] std::uint64_t callbacks_ended() const { return pool_->jobs_ended(); }

  [[nodiscard]] bool wants_events() const noexcept override { return events_ != nullptr; }

  bool publish(event what) override {
    what.time = std::chrono::system_clock::now();
    const auto result = events_->push(std::move(what));
    if (result == event_queue::pushed::needs_delivery) {
      post(callback_queue::events, [events = events_] { events->deliver(); });
    }
    return result != event_queue::pushed::dropped;
  }

  void on_hold_ended(hold& hold) override {
    if (hold.signal) {
      const std::scoped_lock guard{mutex_};
      expiry_queue::remove(hold);
    }
  }

  void on_hold_lost(hold& hold) override {
    if (hold.signal) {
      const std::scoped_lock guard{mutex_};
      fire(hold);
      expire();  // A restart can bring thousands at once, faster than the alarm thread would look.
    }
  }

  void on_closing() override {
    const std::scoped_lock guard{mutex_};
    client_closing_ = true;
    expiry_.take_all([this](const hold& hold) { fire(hold); });
  }

 private:
  /// How often the thread looks whether the pool must grow.
  enum class pace : std::uint8_t { none, slow, fast };

  struct stop_signal final : loss_signal {
    std::stop_source source;
    bool firing = false;
  };

  static stop_signal& signal_of(const hold& hold) noexcept {
    return static_cast<stop_signal&>(*hold.signal);
  }

  void wake_if_before(clock::time_point due) {
    if (due < wake_at_) {
      wake_at_ = due;
      changed_.notify_one();
    }
  }

  void post_locked(callback_queue which, std::span<callback_pool::job> jobs) {
    pool_->post(which, jobs);
    // A stop token cannot wait for the next regular look at the pool.
    const bool urgent = which == callback_queue::stop_tokens;
    if (urgent || std::max(pace_, wanted_pace_) == pace::none) {
      changed_.notify_one();
    }
    wanted_pace_ = std::max(wanted_pace_, urgent ? pace::fast : pace::slow);
  }

  // Fires the tokens that are due. That of `just_added` has no callback yet, so it fires at once.
  void expire(const hold* just_added = nullptr) {
    expiry_.set_tokens_ahead(pool_->open_jobs(callback_queue::stop_tokens));
    expiry_.expire(environment_.now(), [this, just_added](const hold& hold) {
      if (&hold == just_added) {
        signal_of(hold).source.request_stop();
      } else {
        fire(hold);
      }
    });
  }

  void fire(const hold& hold) {
    if (stop_signal& signal = signal_of(hold); !std::exchange(signal.firing, true)) {
      callback_pool::job stop = [source = signal.source]() mutable { source.request_stop(); };
      post_locked(callback_queue::stop_tokens, {&stop, 1});
    }
  }

  // It looks once more after the last job, so that a steady flow of jobs need not wake it for each.
  void look_at_pool(std::unique_lock<std::mutex>& lock) {
    const bool posted = std::exchange(wanted_pace_, pace::none) != pace::none;
    if (posted || pace_ != pace::none) {
      pace_ = pace::slow;
      // Starting threads takes time, and the event loop must not wait for that.
      lock.unlock();
      const bool late = pool_->grow_if_blocked();
      const bool may_become_late = posted || pool_->has_waiting_jobs();
      lock.lock();
      pace_ = std::max(late ? pace::fast : pace::none, may_become_late ? pace::slow : pace::none);
    }
  }

  void run() noexcept {
    using std::chrono::milliseconds;
    std::unique_lock lock{mutex_};
    while (!stopping_) {
      expire();
      look_at_pool(lock);
      const pace next = std::max(pace_, wanted_pace_);
      const auto now = environment_.now();
      const auto due = expiry_.next_due();
      // Timed waits stand still during suspend, so look at the clock every so often.
      wake_at_ =
          std::min({due, due == never ? never : now + milliseconds{100},
                    next == pace::none ? never : now + milliseconds{next == pace::fast ? 1 : 5}});
      if (!stopping_) {
        changed_.wait_for(
            lock, std::min<clock::duration>(time_until(wake_at_, now), std::chrono::hours{1}));
      }
    }
  }

  const environment& environment_;
  std::mutex mutex_;
  steady_condition changed_;
  expiry_queue expiry_;
  clock::time_point wake_at_ = never;
  pace pace_ = pace::none;
  pace wanted_pace_ = pace::none;  // By the jobs that came after the last look.
  bool client_closing_ = false;
  bool stopping_ = false;
  std::shared_ptr<event_queue> events_;
  std::unique_ptr<callback_pool> pool_ = std::make_unique<callback_pool>();
  std::jthread thread_;
};

}  // namespace redlatch::detail
