#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <stop_token>
#include <utility>

#include <redlatch/detail/api/awaiter.hpp>
#include <redlatch/detail/api/non_blocking_scope.hpp>

// Lets a coroutine return an `operation`. Under `get()` each `co_await` in it simply blocks, so one
// body serves both a blocking call and its asynchronous form.

namespace redlatch {

template <class T>
class operation;

/// In a coroutine that returns an `operation`, `co_await this_stop_token` gives a `std::stop_token`
/// that fires when that operation is cancelled.
inline constexpr struct this_stop_token_t {
} this_stop_token{};

namespace detail {

struct coroutine_state {
  std::stop_source stop;
  bool blocking = false;
  bool has_suspended = false;
};

/// Awaits an operation inside another, and passes cancellation on to it.
template <class T>
class nested_awaiter {
 public:
  nested_awaiter(std::shared_ptr<task<T>> work, coroutine_state& outer)
      : task_{work}, inner_{std::move(work)}, outer_{outer} {}

  [[nodiscard]] bool await_ready() const noexcept { return outer_.blocking; }

  // If a result that is there already had to come later, each such step would cost a thread.
  bool await_suspend(std::coroutine_handle<> coroutine) {
    const bool had_suspended = std::exchange(outer_.has_suspended, true);
    on_stop_ =
        std::make_unique<std::stop_callback<canceller>>(outer_.stop.get_token(), canceller{task_});
    if (inner_.await_suspend(coroutine, true)) {
      return true;
    }
    outer_.has_suspended = had_suspended;
    return false;
  }

  T await_resume() {
    return outer_.blocking ? static_cast<T>(task_->run()) : inner_.await_resume();
  }

 private:
  struct canceller {
    std::shared_ptr<task_base> work;
    void operator()() const noexcept {
      const auto kept = work;  // NOLINT(performance-*): cancelling may destroy this object
      kept->cancel();
    }
  };

  std::shared_ptr<task<T>> task_;
  awaiter<T> inner_;
  coroutine_state& outer_;
  std::unique_ptr<std::stop_callback<canceller>> on_stop_;
};

template <class T>
class coroutine_task final : public task<T>, public coroutine_state {
 public:
  explicit coroutine_task(std::coroutine_handle<> frame) : frame_{frame} {}
  coroutine_task(const coroutine_task&) = delete;
  coroutine_task& operator=(const coroutine_task&) = delete;

  ~coroutine_task() override {
    if (blocking) {
      frame_.destroy();
    } else if (frame_) {
      destroy_frame_without_blocking();
    }
  }

  stored<T> run() override {
    blocking = true;
    frame_.resume();
    if (error) {
      std::rethrow_exception(error);
    }
    return std::move(value);
  }

  void start(std::shared_ptr<task<T>> self, std::shared_ptr<receiver<T>> to) override {
    self_ = std::move(self);
    receiver_ = std::move(to);
    frame_.resume();
  }

  void cancel() noexcept override { stop.request_stop(); }

  /// The coroutine has reached its end.
  // NOLINTNEXTLINE(bugprone-exception-escape): with no thread to be had, nobody is left to tell
  void finish() noexcept {
    if (blocking) {
      return;
    }
    const auto self = std::move(self_);
    auto to = std::move(receiver_);
    destroy_frame_without_blocking();
    if (has_suspended) {
      to->complete(std::move(error), std::move(value));
    } else {
      complete_from_start(std::move(to), std::move(error), std::move(value));
    }
  }

  std::exception_ptr error;
  stored<T> value{};

 private:
  // The frame may have the last share of a client.
  void destroy_frame_without_blocking() noexcept {
    const non_blocking_scope scope;
    std::exchange(frame_, nullptr).destroy();
  }

  std::coroutine_handle<> frame_;
  std::shared_ptr<task<T>> self_;
  std::shared_ptr<receiver<T>> receiver_;
};

template <class T>
struct promise_result {
  coroutine_task<T>* owner = nullptr;
  void return_value(T value) { owner->value = std::move(value); }
};

template <>
struct promise_result<void> {
  coroutine_task<void>* owner = nullptr;
  void return_void() const noexcept {}
};

template <class T>
struct operation_promise : promise_result<T> {
  struct final_awaiter : std::suspend_always {
    void await_suspend(std::coroutine_handle<operation_promise> frame) const noexcept {
      frame.promise().owner->finish();
    }
  };

  struct token_awaiter : std::suspend_never {
    coroutine_state* state;
    [[nodiscard]] std::stop_token await_resume() const noexcept { return state->stop.get_token(); }
  };

  operation<T> get_return_object() {
    auto made = std::make_shared<coroutine_task<T>>(
        std::coroutine_handle<operation_promise>::from_promise(*this));
    this->owner = made.get();
    return operation<T>{std::move(made)};
  }

  [[nodiscard]] std::suspend_always initial_suspend() const noexcept { return {}; }
  [[nodiscard]] final_awaiter final_suspend() const noexcept { return {}; }
  void unhandled_exception() noexcept { this->owner->error = std::current_exception(); }

  template <class Result>
  nested_awaiter<Result> await_transform(operation<Result>& inner) {
    return {inner.take_task(), *this->owner};
  }

  template <class Result>
  nested_awaiter<Result> await_transform(operation<Result>&& inner) {
    return await_transform(inner);
  }

  token_awaiter await_transform(this_stop_token_t /*tag*/) noexcept { return {{}, this->owner}; }
};

}  // namespace detail
}  // namespace redlatch
