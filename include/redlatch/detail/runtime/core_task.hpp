#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>

#include <redlatch/detail/lock/lease_ops.hpp>
#include <redlatch/detail/runtime/cross_client_ordering.hpp>
#include <redlatch/detail/runtime/destroy_client.hpp>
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

/// The part of a `core_task` that does not depend on the type of its result. A client may have very
/// many open waits, so it is kept small.
class core_task_base : protected queued_call {
 public:
  core_task_base(const core_task_base&) = delete;
  core_task_base& operator=(const core_task_base&) = delete;

 protected:
  explicit core_task_base(task_context context) : context_{std::move(context)} {}

  ~core_task_base() override {
    if (context_.owns_lease && !runtime().forked()) {
      order_before_release();
      runtime().post_release(
          [&core = runtime().core, hold = context_.subject](completion<release_result> done) {
            start_release(core, hold, std::move(done), not_awaited);
          });
    }
    drop_without_blocking(context_.client);
  }

  [[nodiscard]] client_runtime& runtime() const noexcept { return *context_.runtime; }

  /// Starts the operation, under the mutex. It leads to `complete_locked`, unless it throws.
  virtual cancel_handle begin() = 0;
  /// Gives the receiver the result. The task may end inside this, when it lets go of `self`.
  virtual void deliver(std::shared_ptr<core_task_base> self) noexcept = 0;

  void before_start() noexcept {
    if (std::exchange(context_.owns_lease, false)) {
      order_before_release();
    }
  }

  /// The caller keeps the task alive meanwhile, and the task keeps its client.
  void start_async(std::shared_ptr<core_task_base> self, std::shared_ptr<receiver_base> to) {
    before_start();
    // If another thread is inside the stop callback, removing that waits for it. The thread that
    // drives must never wait for one of the user's, so such a task ends in the pool.
    only_posts_ = to->only_posts && !context_.stop.stop_possible();
    receiver_ = std::move(to);
    if (context_.stop.stop_possible()) {
      on_stop_ = std::make_unique<std::stop_callback<canceller>>(context_.stop, canceller{self});
    }
    self_ = std::move(self);
    runtime().driver.post(*this);
  }

  /// Any thread may call this, at any time.
  void cancel_async() noexcept {
    if (!runtime().forked()) {
      runtime().driver.locked([this] {
        cancelled_ = true;
        detail::cancel(handle_);
      });
    }
  }

  void complete_locked() {
    handle_.reset();
    runtime().driver.finish_async(only_posts_, [this] {
      on_stop_.reset();
      deliver(std::move(self_));
    });
  }

  task_context context_;
  std::shared_ptr<receiver_base> receiver_;
  std::exception_ptr error_;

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
      context_.subject.reset();  // The operation has its own share, so the driver frees the hold.
      if (cancelled_) {
        detail::cancel(handle_);
      }
    } catch (...) {
      error_ = std::current_exception();
      complete_locked();
    }
  }

  std::shared_ptr<core_task_base> self_;
  std::unique_ptr<std::stop_callback<canceller>> on_stop_;
  cancel_handle handle_;
  bool only_posts_ = false;
  bool cancelled_ = false;
};

/// Makes a `start_x` function, which gives a `Value`, the body of an `operation<T>`.
///  - `Start` takes the context and a `completion<Value>`, and returns a `cancel_handle` or
///    nothing. It runs under the mutex, once.
///  - `Finish` makes the `T` from the client and the value. It runs outside the mutex, and may
///    throw.
template <class T, class Value, class Start, class Finish>
class core_task final : public task<T>, public core_task_base {
 public:
  core_task(task_context context, Start start, Finish finish)
      : core_task_base{std::move(context)}, start_{std::move(start)}, finish_{std::move(finish)} {}

  stored<T> run() override {
    runtime().refuse_child();
    before_start();
    const std::function<cancel_handle(completion<Value>)> start = [this](completion<Value> done) {
      return call_start(start_, context_, std::move(done));
    };
    return finish_(context_.client, runtime().template wait<Value>(std::cref(start), context_.stop,
                                                                   &context_.subject));
  }

  void start(std::shared_ptr<task<T>> self, std::shared_ptr<receiver<T>> to) override {
    try {
      runtime().refuse_child();
    } catch (const error&) {
      complete_from_start(std::move(to), std::current_exception());
      return;
    }
    start_async({std::move(self), this}, std::move(to));
  }

  void cancel() noexcept override { cancel_async(); }

 private:
  cancel_handle begin() override {
    return call_start(start_, context_, [this](outcome<Value> result) {
      if (result.error) {
        error_ = std::make_exception_ptr(error{result.error->code, result.error->text});
      }
      value_ = std::move(result.value);
      complete_locked();
    });
  }

  // The user's handler may wait for the client to end, so the task lets go of it first.
  void deliver(std::shared_ptr<core_task_base> self) noexcept override {
    std::exception_ptr thrown = std::move(error_);
    stored<T> result{};
    try {
      if (!thrown) {
        result = finish_(context_.client, std::move(value_));
      }
    } catch (...) {
      thrown = std::current_exception();
    }
    const auto to = std::move(receiver_);
    self.reset();
    static_cast<receiver<T>&>(*to).complete(std::move(thrown), std::move(result));
  }

  Start start_;
  [[no_unique_address]] Finish finish_;
  Value value_{};
};

/// An operation whose result is made from the value by `finish`.
template <class T, class Value, class Start, class Finish>
operation<T> make_operation(task_context context, Start start, Finish finish) {
  return operation<T>{std::make_shared<core_task<T, Value, Start, Finish>>(
      std::move(context), std::move(start), std::move(finish))};
}

/// An operation whose result is the value itself.
template <class T, class Start>
operation<T> make_operation(task_context context, Start start) {
  return make_operation<T, stored<T>>(
      std::move(context), std::move(start),
      [](const client_ptr&, stored<T>&& value) { return std::move(value); });
}

}  // namespace redlatch::detail
