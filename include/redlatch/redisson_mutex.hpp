#pragma once

#include <string_view>

#include <redlatch/lockable.hpp>

namespace redlatch {

/// A `recursive_mutex` in the format of Redisson's `RLock`, to share a lock with Java services. As
/// there, a release wakes every waiting process and the fastest wins.
template <class Connection>
class basic_redisson_mutex : public lockable {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option.
  basic_redisson_mutex(const basic_client<Connection>& owner, std::string_view name,
                       const lock_options& options = {})
      : lockable{{detail::access::client_of(owner), detail::kind::redisson_mutex, name, options}} {}
};

/// `basic_redisson_mutex` over hiredis.
using redisson_mutex = basic_redisson_mutex<hiredis_connection>;

}  // namespace redlatch
