#pragma once

#include <cstdint>
#include <string_view>

#include <redlatch/lockable.hpp>

namespace redlatch {

/// At most `permits` leases at a time. Each is renewed like any other, so a crash gives it back.
/// It needs no set-up. Acquiring while it is held under another size throws
/// `errc::invalid_argument`.
template <class Connection>
class basic_semaphore : public leasable {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option, or unless `permits` is from 1 to
  /// `max_permits`.
  basic_semaphore(const basic_client<Connection>& owner, std::string_view name,
                  std::int64_t permits, const lock_options& options = {})
      : leasable{
            {detail::access::client_of(owner), detail::kind::semaphore, name, options, permits}} {}
};

/// `basic_semaphore` over hiredis.
using semaphore = basic_semaphore<hiredis_connection>;

}  // namespace redlatch
