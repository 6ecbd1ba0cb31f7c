#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/lock/acquire_window.hpp>
#include <redlatch/detail/os/thread.hpp>
#include <redlatch/detail/os/wakeup_fd.hpp>
#include <redlatch/detail/runtime/blocking_runner.hpp>

namespace redlatch::detail {

/// Makes a blocking connection a polled one by giving it a thread. That thread works on copies, so
/// requests end by their deadlines even if the connection overruns them.
class threaded_connection final : public node {
 public:
  explicit threaded_connection(std::unique_ptr<blocking_link> connection)
      : address_{connection->address()},
        shared_{std::make_shared<shared_state>()},
        worker_{
            start_thread("redlatch-conn", [shared = shared_, own = std::move(connection)](
                                              const std::stop_token&) { work(*shared, *own); })} {}

  threaded_connection(const threaded_connection&) = delete;
  threaded_connection& operator=(const threaded_connection&) = delete;

  ~threaded_connection() override {
    const std::scoped_lock guard{shared_->mutex};
    shared_->closing = true;
    shared_->wanted.notify_one();
    if (shared_->running) {
      worker_.detach();  // It may be stuck, and it owns all that it touches.
    }
  }

  void submit(request& batch) override {
    auto copy = std::make_shared<job>(job{batch, &batch});
    open_.push_back(copy);
    next_deadline_ = std::min(next_deadline_, batch.deadline);
    const std::scoped_lock guard{shared_->mutex};
    shared_->inbox.push_back(std::move(copy));
    shared_->wanted.notify_one();
  }

  void prepare(poll_set& polls) override {
    polls.watch(shared_->wakeup.descriptor(), POLLIN);
    polls.wake_by(next_deadline_);
  }

  void advance(const poll_set& polls, progress& results) override {
    if (polls.ready(shared_->wakeup.descriptor()) == 0 && polls.now < next_deadline_) {
      return;
    }
    const std::scoped_lock guard{shared_->mutex};
    shared_->wakeup.drain();
    next_deadline_ = clock::time_point::max();
    std::erase_if(open_, [&](const job_ptr& each) { return finish(*each, polls.now, results); });
    std::erase_if(shared_->inbox, [](const job_ptr& each) { return each->original == nullptr; });
  }

  [[nodiscard]] std::string address() const override { return address_; }

 private:
  // Each batch waits for the replicas. So one must have room for all the acquires that the window
  // admits, or a renewal would queue behind several of those waits.
  static constexpr std::size_t batch_limit = 2 * acquire_window::most_open;

  /// A job is `skipped` if it has too little time left when its turn comes.
  enum class stage : std::uint8_t { queued, skipped, running, done };

  struct job {
    request copy;
    request* original;
    stage at = stage::queued;
  };
  using job_ptr = std::shared_ptr<job>;

  struct shared_state {
    std::mutex mutex;
    std::condition_variable wanted;
    std::deque<job_ptr> inbox;
    wakeup_fd wakeup;
    bool running = false;
    bool closing = false;
  };

  bool finish(job& each, clock::time_point now, progress& results) {
    request& batch = *each.original;
    if (each.at == stage::done) {
      batch.replies = std::move(each.copy.replies);
    } else if (each.at == stage::skipped || now >= batch.deadline) {
      batch.replies.assign(
          batch.commands.size(),
          {.type = each.at == stage::running ? reply_type::unknown : reply_type::not_sent,
           .text = "no answer in time"});
    } else {
      next_deadline_ = std::min(next_deadline_, batch.deadline);
      return false;
    }
    const reply& last = batch.replies.back();
    const auto state = last.answered() ? notice_type::connected : notice_type::disconnected;
    if (each.at != stage::skipped && std::exchange(state_, state) != state) {
      results.notices.push_back({state, address_, last.answered() ? "" : last.text});
    }
    results.finished.push_back(std::exchange(each.original, nullptr));
    return true;
  }

  static void work(shared_state& shared, blocking_link& connection) {
    blocking_runner runner{connection};
    std::unique_lock lock{shared.mutex};
    while (!shared.closing) {
      // A request with a follow-up ends the batch, so that nothing comes between its halves.
      std::vector<job_ptr> jobs;
      while (!shared.inbox.empty() && jobs.size() < batch_limit &&
             (jobs.empty() || !jobs.back()->copy.follow_up)) {
        const job_ptr& next = shared.inbox.front();
        if (runner.can_finish(next->copy)) {
          next->at = stage::running;
          jobs.push_back(next);
        } else {
          next->at = stage::skipped;
          shared.wakeup.signal();
        }
        shared.inbox.pop_front();
      }
      if (jobs.empty()) {
        shared.wanted.wait(lock);  // NOLINT(*-spuriously-wake-up-functions,cert-con*): in a loop
        continue;
      }
      shared.running = true;
      lock.unlock();
      std::vector<request*> copies(jobs.size());
      std::ranges::transform(jobs, copies.begin(), [](const job_ptr& each) { return &each->copy; });
      runner.run_together(copies);
      lock.lock();
      shared.running = false;
      for (const job_ptr& each : jobs) {
        each->at = stage::done;
      }
      shared.wakeup.signal();
    }
  }

  std::string address_;
  std::vector<job_ptr> open_;
  clock::time_point next_deadline_ = clock::time_point::max();
  notice_type state_ = notice_type::message;  // Neither connected nor disconnected yet.
  std::shared_ptr<shared_state> shared_;
  std::jthread worker_;
};

}  // namespace redlatch::detail
