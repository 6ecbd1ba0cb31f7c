#pragma once

#include <exception>
#include <future>
#include <memory>
#include <utility>

#include <redlatch/operation.hpp>

namespace redlatch::test {

template <class T>
struct result {
  std::exception_ptr thrown;
  detail::stored<T> value{};
};

/// Unlike with `std::future<T>`, no other thread keeps the exception. ThreadSanitizer cannot see
/// how the standard library counts an exception's references, and would report its end as a race.
template <class T>
struct pending : std::future<result<T>> {
  T get() {
    // NOLINTNEXTLINE(misc-const-correctness): some values are moved from it
    result<T> got = std::future<result<T>>::get();
    if (got.thrown) {
      std::rethrow_exception(got.thrown);
    }
    return static_cast<T>(std::move(got.value));
  }
};

/// Starts an operation with a callback, which fills the future. `handle` gets what cancels it.
template <class T>
pending<T> started(operation<T> call, operation_handle* handle = nullptr) {
  std::promise<result<T>> promise;
  pending<T> future{promise.get_future()};
  operation_handle running =
      call.start([to = std::move(promise)](std::exception_ptr thrown, auto... value) mutable {
        to.set_value({std::move(thrown), std::move(value)...});
      });
  if (handle != nullptr) {
    *handle = std::move(running);
  }
  return future;
}

}  // namespace redlatch::test
