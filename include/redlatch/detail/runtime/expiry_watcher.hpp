#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include <redlatch/detail/lock/hold.hpp>
#include <redlatch/detail/os/steady_condition.hpp>
#include <redlatch/detail/runtime/callback_pool.hpp>
#include <redlatch/detail/runtime/io_driver.hpp>
#include <redlatch/event.hpp>

namespace redlatch::detail {

/// Tells the user: fires stop tokens and delivers events. Its thread keeps the deadlines of the
/// holds that have a stop token. It does no I/O, runs no user code and never takes the reactor's
/// mutex, so nothing can make it late.
class notifier {
 public:
  notifier(std::function<void(const event&)> on_event, reactor::clock_source time)
      : time_{time},
        mail_{on_event ? std::make_shared<mailbox>(std::move(on_event)) : nullptr},
        thread_{start_thread("redlatch-alarm", [this](const std::stop_token&) { keep_time(); })} {}

  notifier(const notifier&) = delete;
  notifier& operator=(const notifier&) = delete;

  ~notifier() {
    {
      const std::scoped_lock guard{mutex_};
      closing_ = true;
      changed_.notify_one();
    }
    thread_.join();
    callbacks_.reset();
    if (mail_) {
      const std::scoped_lock guard{mail_->mutex};
      mail_->events.clear();  // What they refer to may be gone once the client is.
    }
  }

  /// Starts to watch a hold that has an alarm.
  void watch(const hold_ptr& of) {
    const std::scoped_lock guard{mutex_};
    const auto due = of->term.end() - lead;
    of->alarm->place = watched_.emplace(due, of);
    if (due < wake_at_) {
      wake_at_ = due;
      changed_.notify_one();
    }
  }

  /// Stops watching a hold, and fires its stop token if it was `lost`.
  void end(hold& of, bool lost) {
    if (!of.alarm) {
      return;
    }
    const std::scoped_lock guard{mutex_};
    if (const auto place = std::exchange(of.alarm->place, std::nullopt)) {
      watched_.erase(*place);
    }
    if (lost) {
      fire(of);
    }
  }

  [[nodiscard]] bool listening() const noexcept { return mail_ != nullptr; }

  /// Queues an event, if `listening`. False if the listener is so far behind that it was dropped.
  bool publish(event what) {
    {
      const std::scoped_lock guard{mail_->mutex};
      // Routine events give way first, so that a slow listener still hears of trouble.
      const bool routine = what.type == event_type::acquired || what.type == event_type::released;
      if (mail_->events.size() >= (routine ? most_events / 2 : most_events)) {
        return false;
      }
      mail_->events.push_back(std::move(what));
      if (std::exchange(mail_->delivering, true)) {
        return true;
      }
    }
    const std::scoped_lock guard{mutex_};
    post([mail = mail_] { mail->deliver(); });
    return true;
  }

 private:
  // Holds are ended this much early, to allow for the wake-up of two threads.
  static constexpr std::chrono::milliseconds lead{1};
  static constexpr std::size_t most_events = 65536;

  struct mailbox {
    explicit mailbox(std::function<void(const event&)> listener) : on_event{std::move(listener)} {}

    void deliver() {
      std::unique_lock lock{mutex};
      while (!events.empty()) {
        const event next = std::move(events.front());
        events.pop_front();
        lock.unlock();
        try {
          on_event(next);
        } catch (...) {  // NOLINT(bugprone-empty-catch): there is no caller to give it to
        }
        lock.lock();
      }
      delivering = false;
    }

    std::function<void(const event&)> on_event;
    std::mutex mutex;
    std::deque<event> events;
    bool delivering = false;
  };

  void post(callbacks::job work) {
    callbacks_->post(std::move(work));
    if (!std::exchange(posted_, true)) {
      changed_.notify_one();
    }
  }

  void fire(const hold& of) {
    post([source = of.alarm->source] { source.request_stop(); });
  }

  void expire(clock::time_point now) {
    while (!watched_.empty() && watched_.begin()->first <= now) {
      auto entry = watched_.extract(watched_.begin());
      hold& due = *entry.mapped();
      // A renewal only moves the end, which is found here when the old one comes.
      if (const auto left = due.term.remaining(now + lead); left > clock::duration::zero()) {
        entry.key() = now + left;
        due.alarm->place = watched_.insert(std::move(entry));
      } else {
        due.alarm->place.reset();
        fire(due);
      }
    }
  }

  void keep_time() noexcept {
    using std::chrono::milliseconds;
    std::unique_lock lock{mutex_};
    while (!closing_) {
      const auto now = time_();
      expire(now);
      posted_ = posted_ && callbacks_->relieve();
      // Timed waits stand still during suspend, so look at the clock every so often.
      wake_at_ =
          watched_.empty() ? never : std::min(watched_.begin()->first, now + milliseconds{100});
      wake_at_ = posted_ ? std::min(wake_at_, now + milliseconds{1}) : wake_at_;
      changed_.wait_for(lock, std::min<clock::duration>(wake_at_ - now, std::chrono::hours{1}));
    }
  }

  reactor::clock_source time_;
  std::mutex mutex_;
  steady_condition changed_;
  alarm_queue watched_;
  clock::time_point wake_at_ = never;
  bool posted_ = false;
  bool closing_ = false;
  std::shared_ptr<mailbox> mail_;
  std::unique_ptr<callbacks> callbacks_ = std::make_unique<callbacks>();
  std::jthread thread_;
};

}  // namespace redlatch::detail
