#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <redlatch/detail/api/coroutine_task.hpp>
#include <redlatch/error.hpp>

namespace redlatch {
namespace detail {

/// If this is incomplete, include `<redlatch/asio.hpp>`.
template <class T, class Token>
struct asio_adapter;

/// Asio also asks whether what is awaited can be called with a pointer to its coroutine frame.
template <class Token>
concept asio_token = !std::is_pointer_v<Token> || std::is_function_v<std::remove_pointer_t<Token>>;

template <class T>
inline constexpr bool is_operation = false;
template <class T>
inline constexpr bool is_operation<operation<T>> = true;

template <class T, class Callback>
struct callback_receiver final : receiver<T> {
  explicit callback_receiver(Callback given) : callback{std::move(given)} {}

  // NOLINTNEXTLINE(bugprone-exception-escape): documented to terminate
  void complete(std::exception_ptr error, [[maybe_unused]] stored<T> value) noexcept override {
    if constexpr (std::is_void_v<T>) {
      call(std::move(error));
    } else {
      call(std::move(error), std::move(value));
    }
  }

  template <class... Results>
  void call(Results&&... results) {
    static_assert(!is_operation<decltype(callback(std::forward<Results>(results)...))>,
                  "nothing would start the operation that this callback returns");
    callback(std::forward<Results>(results)...);
  }

  Callback callback;
};

}  // namespace detail

/// Cancels an operation that was given a callback. It is copyable and thread-safe, and dropping it
/// does nothing.
class operation_handle {
 public:
  operation_handle() noexcept = default;
  /// For the library's own use.
  explicit operation_handle(std::weak_ptr<detail::task_base> work) noexcept
      : task_{std::move(work)} {}

  /// Ends a wait: it leaves the queue, and completes with an empty optional or `errc::cancelled`.
  /// One that has won already still gives its lease. It also ends a `list` or a `sweep`. Any
  /// other call runs to its end.
  void cancel() const noexcept {
    if (const auto work = task_.lock()) {
      work->cancel();
    }
  }

 private:
  std::weak_ptr<detail::task_base> task_;
};

/// The result of an `async_` call. It does nothing until it is started, in one of the four ways
/// below, and owns all that it needs. It completes exactly once, never inside the call that started
/// it, and with no mutex held. Except under Asio, that is on a thread of the client that does no
/// renewing. Starting it twice throws `errc::invalid_argument`. Compilers warn of one that is named
/// and never used, as when `co_await` is forgotten.
///
/// A coroutine may return an `operation` too. It can then `co_await` only other operations, and
/// `this_stop_token`.
template <class T>
class [[nodiscard, gnu::warn_unused]] operation {
 public:
  using value_type = T;
  using promise_type = detail::operation_promise<T>;

  /// For the library's own use.
  explicit operation(std::shared_ptr<detail::task<T>> work) noexcept : task_{std::move(work)} {}

  operation(operation&&) noexcept = default;
  operation& operator=(operation&&) noexcept = default;
  operation(const operation&) = delete;
  operation& operator=(const operation&) = delete;
  ~operation() = default;

  /// Blocks, and returns the result or throws the error.
  T get() { return static_cast<T>(static_cast<detail::task<T>&>(*take_base()).run()); }

  /// Calls `callback(std::exception_ptr, T)` with the result; for `void`, only with the first. The
  /// callback may call the library. If it throws, the program ends.
  template <class Callback>
  operation_handle start(Callback callback) {
    const auto work = take_task();
    work->start(work,
                std::make_shared<detail::callback_receiver<T, Callback>>(std::move(callback)));
    return operation_handle{work};
  }

  /// Gives the result or throws the error. If the coroutine is destroyed first, a wait is
  /// cancelled.
  auto operator co_await() { return detail::awaiter<T>{take_task()}; }

  /// Starts it with an Asio completion token, for the signature `void(std::exception_ptr, T)`. It
  /// needs `<redlatch/asio.hpp>`.
  template <detail::asio_token Token>
  auto operator()(Token&& token) {
    return detail::asio_adapter<T, Token>::start(take_task(), token);
  }

 private:
  template <class>
  friend struct detail::operation_promise;

  std::shared_ptr<detail::task<T>> take_task() {
    return std::static_pointer_cast<detail::task<T>>(take_base());
  }

  std::shared_ptr<detail::task_base> take_base() {
    if (!task_) {
      throw error{errc::invalid_argument, "redlatch: the operation has been started or moved from"};
    }
    return std::move(task_);
  }

  // A `std::shared_ptr` for each `T` would add about 4% to the compile time of a user's file.
  std::shared_ptr<detail::task_base> task_;
};

namespace detail {

template <class T>
operation<T> ready_operation(stored<T> value, std::exception_ptr thrown = nullptr) {
  return operation<T>{
      std::shared_ptr<task<T>>{new ready_task<T>{std::move(value), std::move(thrown)}}};
}

template <class T>
operation<T> failed_operation(errc code, const char* message) {
  return ready_operation<T>({}, std::make_exception_ptr(error{code, message}));
}

}  // namespace detail
}  // namespace redlatch
