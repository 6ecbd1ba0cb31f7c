#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include <redlatch/detail/lock/lease_ops.hpp>
#include <redlatch/detail/runtime/client_ref.hpp>
#include <redlatch/detail/runtime/cross_client_ordering.hpp>
#include <redlatch/operation.hpp>

namespace redlatch::detail {

/// What an `operation` of a client is made of.
struct task_context {
  client_ptr client;
  client_runtime* runtime = nullptr;
  /// Cancels it.
  std::stop_token stop{};
  /// The hold that it is about, if any.
  hold_ptr subject{};
  /// It has taken over the subject's lease. If it is never started, it releases that.
  bool owns_lease = false;
};

/// The part of a `core_task` that does not depend on the type of its result.
class core_task_base : protected queued_call {
 public:
  core_task_base(const core_task_base&) = delete;
  core_task_base& operator=(const core_task_base&) = delete;

 protected:
  explicit core_task_base(task_context context)
      : context_{std::move(context)}, weak_client_{context_.client} {}

  ~core_task_base() override {
    if (context_.owns_lease && !runtime().forked()) {
      order_before_release();
      runtime().post(
          [&core = runtime().core, hold = context_.subject] { start_release(core, hold); });
    }
    drop_without_blocking(context_.client);
  }

  [[nodiscard]] client_runtime& runtime() const noexcept { return *context_.runtime; }

  /// Starts the operation, under the mutex. It leads to `complete_locked`, unless it throws.
  virtual cancel_handle begin() = 0;
  /// Gives the receiver the value, or throws the error.
  virtual void take_result() = 0;

  void before_start() noexcept {
    if (std::exchange(context_.owns_lease, false)) {
      order_before_release();
    }
  }

  void start_async(std::shared_ptr<core_task_base> self, std::shared_ptr<receiver_base> to) {
    try {
      runtime().refuse_child();
    } catch (const error&) {
      to->error = std::current_exception();
      complete_on_new_thread(std::move(to));
      return;
    }
    before_start();
    client_ptr client = context_.client;  // The task may be over before `post` returns.
    receiver_ = std::move(to);
    if (context_.stop.stop_possible()) {
      on_stop_ = std::make_unique<std::stop_callback<canceller>>(context_.stop, canceller{self});
    }
    self_ = std::move(self);
    runtime().driver.post(*this);
    drop_without_blocking(client);
  }

  /// Any thread may call this, at any time.
  void cancel_async() noexcept {
    cancelled_ = true;
    client_ptr client = weak_client_.lock();
    if (client && !runtime().forked()) {
      runtime().driver.locked([this] { detail::cancel(handle_); });
    }
    drop_without_blocking(client);
  }

  void complete_locked() {
    runtime().driver.finish_async([this] {
      if (receiver_->only_posts) {
        finish();
      } else {
        runtime().watcher.post(callback_queue::completions, [this] { finish(); });
      }
    });
  }

  task_context context_;
  std::shared_ptr<receiver_base> receiver_;

 private:
  struct canceller {
    std::weak_ptr<core_task_base> task;
    // Cancelling may complete the task at once, which destroys this object.
    void operator()() const noexcept {
      if (const auto alive = task.lock()) {
        alive->cancel_async();
      }
    }
  };

  void start_locked() noexcept final {
    runtime().driver.begin_async();
    try {
      handle_ = begin();
      if (cancelled_) {
        detail::cancel(handle_);
      }
    } catch (...) {
      receiver_->error = std::current_exception();
      complete_locked();
    }
  }

  // The user's handler may wait for the client to end, so the task lets go of it first.
  void finish() noexcept {
    auto self = std::move(self_);
    on_stop_.reset();
    try {
      if (!receiver_->error) {
        take_result();
      }
    } catch (...) {
      receiver_->error = std::current_exception();
    }
    const auto to = std::move(receiver_);
    drop_without_blocking(context_.client);
    self.reset();
    to->complete();
  }

  std::weak_ptr<client_interface> weak_client_;
  std::shared_ptr<core_task_base> self_;
  std::unique_ptr<std::stop_callback<canceller>> on_stop_;
  cancel_handle handle_;
  std::atomic<bool> cancelled_ = false;
};

/// Makes a `start_x` function, which gives a `Value`, the body of an `operation<T>`.
template <class T, class Value>
class core_task final : public task<T>, public core_task_base {
 public:
  /// Runs under the mutex, once.
  using starter = std::function<cancel_handle(const task_context&, completion<Value>)>;
  /// Runs outside the mutex, and may throw.
  using finisher = stored<T> (*)(const client_ptr&, Value&&);

  core_task(task_context context, starter start, finisher finishing)
      : core_task_base{std::move(context)}, start_{std::move(start)}, finish_{finishing} {}

  stored<T> run() override {
    runtime().refuse_child();
    before_start();
    const auto start = [this](completion<Value> done) { return start_(context_, std::move(done)); };
    return finish_(context_.client,
                   runtime().template wait<Value>(start, context_.stop, &context_.subject));
  }

  void start(std::shared_ptr<task<T>> self, std::shared_ptr<receiver<T>> to) override {
    start_async({std::move(self), this}, std::move(to));
  }

  void cancel() noexcept override { cancel_async(); }

 private:
  cancel_handle begin() override {
    return std::exchange(start_, nullptr)(context_, [this](outcome<Value> result) {
      result_ = std::move(result);
      complete_locked();
    });
  }

  void take_result() override {
    if (result_.error) {
      throw error{result_.error->code, result_.error->text};
    }
    static_cast<receiver<T>&>(*receiver_).value =
        finish_(context_.client, std::move(result_.value));
  }

  starter start_;
  finisher finish_;
  outcome<Value> result_;
};

/// An operation whose result is made from the value by `finish`.
template <class T, class Value>
operation<T> make_operation(task_context context, typename core_task<T, Value>::starter start,
                            typename core_task<T, Value>::finisher finish) {
  return operation<T>{
      std::make_shared<core_task<T, Value>>(std::move(context), std::move(start), finish)};
}

/// An operation whose result is the value itself.
template <class T>
operation<T> make_operation(task_context context, typename core_task<T, stored<T>>::starter start) {
  return make_operation<T, stored<T>>(
      std::move(context), std::move(start),
      [](const client_ptr&, stored<T>&& value) { return std::move(value); });
}

}  // namespace redlatch::detail
