#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <redlatch/detail/api/handles.hpp>
#include <redlatch/detail/os/detached_thread.hpp>

// The two sides of an `operation`: the work, and what gets its result.

namespace redlatch::detail {

/// A result as a value, also if it is `void`.
template <class T>
using stored = std::conditional_t<std::is_void_v<T>, nothing, T>;

struct receiver_base {
  receiver_base() = default;
  receiver_base(const receiver_base&) = delete;
  receiver_base& operator=(const receiver_base&) = delete;
  virtual ~receiver_base() = default;

  /// `complete` only passes the result on to an executor, so even the I/O thread may call it.
  bool only_posts = false;
  /// It belongs to a coroutine that returns an `operation`, and so may get a result inside `start`.
  bool is_nested = false;
  /// That has happened. The coroutine then goes on by itself, and `complete` must not resume it.
  bool completed_in_start = false;
};

template <class T>
struct receiver : receiver_base {
  /// Called once, with no mutex held.
  virtual void complete(std::exception_ptr error, stored<T> value) noexcept = 0;
};

class task_base {
 public:
  task_base() = default;
  task_base(const task_base&) = delete;
  task_base& operator=(const task_base&) = delete;
  virtual ~task_base() = default;

  /// Any thread may call this, before `start` too. The caller keeps the task alive.
  virtual void cancel() noexcept = 0;

  /// Asio copies a deferred operation, and only one of the copies may start the task.
  std::atomic_flag given_to_asio;
};

/// Work that is done at most once, by `run` or by `start`.
template <class T>
class task : public task_base {
 public:
  /// Blocks.
  virtual stored<T> run() = 0;
  /// Keeps `self`, which owns the task, until it has completed. The caller has a share too.
  virtual void start(std::shared_ptr<task> self, std::shared_ptr<receiver<T>> to) = 0;
};

/// Gives a result that is known inside `start`: at once if the receiver allows that, and otherwise
/// on a new thread, since there is no thread of a client to use.
template <class T>
void complete_from_start(std::shared_ptr<receiver<T>> to, std::exception_ptr error,
                         stored<T> value = {}) {
  to->completed_in_start = to->is_nested;
  if (to->only_posts || to->is_nested) {
    to->complete(std::move(error), std::move(value));
    return;
  }
  struct result {
    std::shared_ptr<receiver<T>> to;
    std::exception_ptr error;
    stored<T> value;
  };
  // A `std::unique_ptr` for each `T` would add about 5% to the compile time of a user's file.
  auto* const kept = new result{std::move(to), std::move(error), std::move(value)};
  try {
    start_detached_thread(
        [](void* argument) -> void* {
          auto* const given = static_cast<result*>(argument);
          given->to->complete(std::move(given->error), std::move(given->value));
          delete given;
          return nullptr;
        },
        kept);
  } catch (...) {
    delete kept;
    throw;
  }
}

/// A task whose result is known already.
template <class T>
class ready_task final : public task<T> {
 public:
  ready_task(stored<T> value, std::exception_ptr thrown)
      : value_{std::move(value)}, error_{std::move(thrown)} {}

  stored<T> run() override {
    if (error_) {
      std::rethrow_exception(error_);
    }
    return std::move(value_);
  }

  void start(std::shared_ptr<task<T>> /*self*/, std::shared_ptr<receiver<T>> to) override {
    complete_from_start(std::move(to), std::move(error_), std::move(value_));
  }

  void cancel() noexcept override {}

 private:
  stored<T> value_;
  std::exception_ptr error_;
};

}  // namespace redlatch::detail
