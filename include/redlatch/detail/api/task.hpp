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

  /// Called once, with no mutex held, after `error` or the value has been set.
  virtual void complete() noexcept = 0;

  std::exception_ptr error;
  /// `complete` only passes the result on to an executor, so even the I/O thread may call it.
  bool only_posts = false;
};

template <class T>
struct receiver : receiver_base {
  stored<T> value{};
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
  /// Keeps `self`, which owns the task, until it has completed.
  virtual void start(std::shared_ptr<task> self, std::shared_ptr<receiver<T>> to) = 0;
};

/// For a result that no client has made, so that there is no thread of a client to give it on.
inline void complete_on_new_thread(std::shared_ptr<receiver_base> to) {
  using pointer = std::shared_ptr<receiver_base>;
  if (to->only_posts) {
    to->complete();
    return;
  }
  auto* const kept = new pointer{std::move(to)};
  try {
    start_detached_thread(
        [](void* argument) -> void* {
          (*static_cast<pointer*>(argument))->complete();
          delete static_cast<pointer*>(argument);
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
    to->value = std::move(value_);
    to->error = error_;
    complete_on_new_thread(std::move(to));
  }

  void cancel() noexcept override {}

 private:
  stored<T> value_;
  std::exception_ptr error_;
};

}  // namespace redlatch::detail
