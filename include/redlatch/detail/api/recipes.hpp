#pragma once

#include <cstdint>
#include <cstdlib>
#include <exception>
#include <stop_token>
#include <utility>
#include <vector>

#include <redlatch/lease.hpp>

// What `election`, `once` and `periodic` share. The templates cost nothing in a file that uses none
// of those.

namespace redlatch::detail {

/// For a `std::stop_callback` that passes a stop on.
struct stopper {
  std::stop_source target;
  void operator()() const noexcept { std::stop_source{target}.request_stop(); }
};

/// `lease::async_execute` for the library's own commands, which may name a record. An error reply
/// throws.
template <class Lease>
operation<std::vector<reply>> execute_own(const Lease& held, std::vector<command> commands) {
  return access::client_of(held)->execute(access::handle_of(held), {}, std::move(commands));
}

/// Ends a coroutine's use of a lease. If it left that to the destructor, a blocking call could
/// return before the release. A `catch` block cannot await, so the exception is thrown again here.
template <class Lease>
// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine must own its arguments
operation<void> release_then_throw(Lease& held, std::exception_ptr thrown) {
  co_await held.async_release();
  if (thrown) {
    std::rethrow_exception(thrown);
  }
}

/// The number that a reply has as its text, or 0.
inline std::int64_t number_in(const reply& value) noexcept {
  return std::strtoll(value.text.c_str(), nullptr, 10);
}

}  // namespace redlatch::detail
