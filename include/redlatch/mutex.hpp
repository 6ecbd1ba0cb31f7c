#pragma once

#include <optional>
#include <string_view>

#include <redlatch/lockable.hpp>

namespace redlatch {

/// One holder at a time. Waiters are served in turn, so nobody starves. Its key holds the bare
/// token, so it also excludes the token locks of other languages.
template <class Connection>
class basic_mutex : public lockable {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option.
  basic_mutex(const basic_client<Connection>& owner, std::string_view name,
              const lock_options& options = {})
      : lockable{{detail::access::client_of(owner), detail::kind::mutex, name, options}} {}

  /// Takes over the hold that `lease::detach` gave up, and renews it from now on. Empty if the key
  /// no longer holds that token. Only one process may adopt a token.
  [[nodiscard]] std::optional<lease> adopt(std::string_view token) {
    return handle().client().adopt(handle().spec(), token, detail::owner_kind::lease).get();
  }
  operation<std::optional<lease>> async_adopt(std::string_view token) {
    return handle().client().adopt(handle().spec(), token, detail::owner_kind::async_lease);
  }
};

/// `basic_mutex` over hiredis.
using mutex = basic_mutex<hiredis_connection>;

}  // namespace redlatch
