#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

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

/// Whether a hold stands, as the nodes say. With an error, they could not tell.
using hold_status = outcome<bool>;

/// Why a hold has ended, if the nodes say that it does not stand.
inline constexpr std::string_view not_on_the_server = "the server no longer has it";

/// Why an acquire has failed after it had won, when it asked for its fence.
inline failure failure_after_win(const hold_status& status) {
  return status.error.value_or(failure{errc::unavailable, "it was lost at once"});
}

/// Why a wait has failed, if the servers were silent until its deadline.
inline failure no_answer_in_time() {
  return {errc::unavailable, "no answer came before the deadline"};
}

/// Gets an operation's outcome, exactly once.
template <class T>
using completion = std::function<void(outcome<T>)>;

/// An operation that can be ended early.
class cancellable : public indexed {
 public:
  /// It still completes, soon. Nothing happens if it is ending already.
  virtual void cancel() = 0;
};

/// What the start of a `cancellable` returns.
using cancel_handle = std::weak_ptr<cancellable>;

/// Calls `start`, and gives its handle. If it returns nothing, the operation cannot be cancelled
/// and the handle is empty.
template <class Start, class... Arguments>
cancel_handle call_start(Start& start, Arguments&&... arguments) {
  if constexpr (std::is_void_v<std::invoke_result_t<Start&, Arguments...>>) {
    start(std::forward<Arguments>(arguments)...);
    return {};
  } else {
    return start(std::forward<Arguments>(arguments)...);
  }
}

inline void cancel(const cancel_handle& handle) {
  if (const auto running = handle.lock()) {
    running->cancel();
  }
}

}  // namespace redlatch::detail
