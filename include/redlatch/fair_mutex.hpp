#pragma once

#include <string_view>

#include <redlatch/lockable.hpp>

namespace redlatch {

/// A mutex in strict order of arrival over threads and processes: not even `try_lock` overtakes a
/// waiter. It has the key of `mutex`, so the two exclude each other.
template <class Connection>
class basic_fair_mutex : public lockable {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option. Throws `errc::unsupported` over
  /// Redlock, whose nodes agree on no one order.
  basic_fair_mutex(const basic_client<Connection>& owner, std::string_view name,
                   const lock_options& options = {})
      : lockable{{detail::access::client_of(owner), detail::kind::fair_mutex, name, options}} {}
};

/// `basic_fair_mutex` over hiredis.
using fair_mutex = basic_fair_mutex<hiredis_connection>;

}  // namespace redlatch
