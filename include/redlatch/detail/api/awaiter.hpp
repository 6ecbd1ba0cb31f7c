#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <redlatch/detail/api/task.hpp>

namespace redlatch::detail {

/// Suspends a coroutine until a task completes. If the coroutine is destroyed meanwhile, it cancels
/// the task and drops its result.
template <class T>
class awaiter {
 public:
  explicit awaiter(std::shared_ptr<task<T>> work) : task_{std::move(work)} {}
  awaiter(awaiter&&) noexcept = default;
  awaiter(const awaiter&) = delete;
  awaiter& operator=(const awaiter&) = delete;
  awaiter& operator=(awaiter&&) = delete;

  ~awaiter() {
    if (resumer_ && resumer_->coroutine.exchange(nullptr) != nullptr) {
      task_->cancel();
    }
  }

  [[nodiscard]] bool await_ready() const noexcept { return false; }

  /// Only if it is `nested` can this return false, when the result is there already.
  bool await_suspend(std::coroutine_handle<> coroutine, bool nested = false) {
    const auto to = resumer_ = std::make_shared<resumer>();
    to->coroutine = coroutine.address();
    to->is_nested = nested;
    // The coroutine may go on, and destroy this, before `start` returns.
    const auto work = task_;
    work->start(work, to);
    return !to->completed_in_start;
  }

  T await_resume() {
    if (resumer_->error) {
      // If a share stayed here, this thread could free the exception after another has handled it.
      // That is safe, but ThreadSanitizer cannot see the count and reports it.
      std::rethrow_exception(std::exchange(resumer_->error, nullptr));
    }
    if constexpr (!std::is_void_v<T>) {
      return std::move(resumer_->value);
    }
  }

 private:
  struct resumer final : receiver<T> {
    std::atomic<void*> coroutine{nullptr};
    std::exception_ptr error;
    stored<T> value{};

    void complete(std::exception_ptr thrown, stored<T> result) noexcept override {
      error = std::move(thrown);
      value = std::move(result);
      void* const address = coroutine.exchange(nullptr);
      if (address != nullptr && !this->completed_in_start) {
        std::coroutine_handle<>::from_address(address).resume();
      }
    }
  };

  std::shared_ptr<task<T>> task_;
  std::shared_ptr<resumer> resumer_;
};

}  // namespace redlatch::detail
