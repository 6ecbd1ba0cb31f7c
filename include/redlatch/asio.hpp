#pragma once

// Lets an `operation` take any Asio completion token, for `void(std::exception_ptr, T)`:
//
//   redlatch::lease lease = co_await stock.async_acquire()(asio::use_awaitable);
//
// The handler runs on its own executor, and that executor's `run()` does not return before it has.
// Any type of cancellation on the handler's slot ends a wait. If the execution context is destroyed
// first, the wait is cancelled and the handler is destroyed without a call.
//
// This header uses Boost.Asio. It uses standalone Asio if that has been included before it, if
// ASIO_STANDALONE is defined, or if there is no Boost.

#include <memory>
#include <type_traits>
#include <utility>

#include <redlatch/detail/api/asio_receiver.hpp>
#include <redlatch/operation.hpp>

namespace redlatch::detail {
inline namespace REDLATCH_ASIO_FLAVOUR {

/// Starts a task once Asio has made a handler of the token.
template <class T>
class asio_initiation {
 public:
  /// `cancel_after` needs an executor for its timer, and a lock has none of its own.
  using executor_type = asio::system_executor;

  explicit asio_initiation(std::shared_ptr<task<T>> work) noexcept : task_{std::move(work)} {}

  [[nodiscard]] executor_type get_executor() const noexcept { return {}; }

  template <class Handler>
  void operator()(Handler&& handler) const {
    const std::shared_ptr<task<T>> work = task_;  // The handler may destroy this object.
    if (work->given_to_asio.test_and_set()) {
      throw error{errc::invalid_argument, "redlatch: a deferred operation was started twice"};
    }
    auto slot = asio::get_associated_cancellation_slot(handler);
    if (slot.is_connected()) {
      slot.assign([handle = operation_handle{work}](asio::cancellation_type_t type) {
        if (type != asio::cancellation_type::none) {
          handle.cancel();
        }
      });
    }
    work->start(
        work, asio_receiver<T, std::decay_t<Handler>>::make(std::forward<Handler>(handler), work));
  }

 private:
  std::shared_ptr<task<T>> task_;
};

}  // namespace REDLATCH_ASIO_FLAVOUR

template <class T>
struct completion_signature {
  using type = void(std::exception_ptr, T);
};

template <>
struct completion_signature<void> {
  using type = void(std::exception_ptr);
};

template <class T, class Token>
struct asio_adapter {
  // Asio takes the token as an lvalue, and moves from it unless `Token` is a reference.
  static auto start(std::shared_ptr<task<T>> work, std::remove_reference_t<Token>& token) {
    return asio::async_initiate<Token, typename completion_signature<T>::type>(
        asio_initiation<T>{std::move(work)}, token);
  }
};

}  // namespace redlatch::detail
