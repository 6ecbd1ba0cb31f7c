#pragma once

#include <coroutine>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include <redlatch/lease.hpp>

// What `election`, `once` and `periodic` share. If their coroutines left a release to a lease's
// destructor, a blocking call could return before it. A `catch` block cannot await, so they keep
// the exception, await the release, and throw again.

namespace redlatch::detail {

/// A recipe cannot await such a result, and would go on as if the work were done.
template <class T>
concept is_foreign_coroutine =
    !is_operation<T> && requires { typename std::coroutine_traits<T>::promise_type; };

/// `lease::async_execute` for the library's own commands, which may name a record. An error reply
/// throws.
inline operation<std::vector<reply>> execute_own(const lease& held, std::vector<command> commands) {
  return access::client_of(held)->execute(access::handle_of(held), {}, std::move(commands));
}

inline bool is_empty(const lease& held) noexcept { return access::handle_of(held) == nullptr; }

/// Whether guarded commands that failed in this way may work under a new hold.
inline bool may_work_under_new_hold(const error& thrown) noexcept {
  return thrown.code() == errc::unavailable || thrown.code() == errc::lease_lost ||
         thrown.code() == errc::outcome_unknown;
}

/// The number that a reply has as its text, or 0.
inline std::int64_t number_in(const reply& value) noexcept {
  return std::strtoll(value.text.c_str(), nullptr, 10);
}

}  // namespace redlatch::detail
