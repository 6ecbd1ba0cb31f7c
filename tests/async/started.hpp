#pragma once

#include <exception>
#include <future>
#include <memory>
#include <utility>

#include <redlatch/operation.hpp>

namespace redlatch::test {

/// Starts an operation with a callback, which fills the future. `handle` gets what cancels it.
template <class T>
std::future<T> started(operation<T> call, operation_handle* handle = nullptr) {
  std::promise<T> result;
  std::future<T> future = result.get_future();
  operation_handle running =
      call.start([to = std::move(result)](const std::exception_ptr& thrown, auto... value) mutable {
        if (thrown) {
          to.set_exception(thrown);
        } else {
          to.set_value(std::move(value)...);
        }
      });
  if (handle != nullptr) {
    *handle = std::move(running);
  }
  return future;
}

}  // namespace redlatch::test
