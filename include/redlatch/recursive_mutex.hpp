#pragma once

#include <string_view>

#include <redlatch/lockable.hpp>

namespace redlatch {

/// A mutex that the holding thread may take again with no round trip, also through another object
/// of the same client and name. The last unlock releases. Re-entering a lost hold throws
/// `errc::lease_lost`. A lease counts as held by the thread that acquired it, wherever it moves,
/// so do not give one to a worker unless `lock_options::reentrant` is false.
/// It has the key of `mutex`, so the two exclude each other.
template <class Connection>
class basic_recursive_mutex : public lockable {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option.
  basic_recursive_mutex(const basic_client<Connection>& owner, std::string_view name,
                        const lock_options& options = {})
      : lockable{{detail::access::client_of(owner), detail::kind::recursive_mutex, name, options}} {
  }
};

/// `basic_recursive_mutex` over hiredis.
using recursive_mutex = basic_recursive_mutex<hiredis_connection>;

}  // namespace redlatch
