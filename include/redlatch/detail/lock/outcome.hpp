#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <redlatch/detail/api/handles.hpp>
#include <redlatch/detail/util/indexed_set.hpp>
#include <redlatch/error.hpp>

namespace redlatch::detail {

/// How an operation ended.
template <class T>
struct outcome {
  T value{};
  std::optional<failure> error{};
};

/// Gets an operation's outcome, exactly once.
template <class T>
using completion = std::function<void(outcome<T>)>;

/// An operation that can be ended early.
class cancellable : public indexed {
 public:
  /// It still completes, soon. Nothing happens if it is ending already.
  virtual void cancel() = 0;
};

/// What a `start_x` function returns. It is empty for an operation that ends by `io_timeout`.
using cancel_handle = std::weak_ptr<cancellable>;

inline void cancel(const cancel_handle& handle) {
  if (const auto running = handle.lock()) {
    running->cancel();
  }
}

}  // namespace redlatch::detail
