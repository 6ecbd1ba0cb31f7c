#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/lockable.hpp>

namespace redlatch {
namespace detail {

/// Two string literals in braces.
struct two_names {
  template <std::size_t First, std::size_t Second>
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): pointers may well be the ends of one name
  two_names(const char (&first)[First], const char (&second)[Second]) : names{first, second} {}

  std::array<std::string_view, 2> names;
};

}  // namespace detail

/// All of several names or none, on the keys of `mutex`. Names that share a server or slot are
/// taken in one atomic step. Overlapping sets never deadlock. Losing one name loses the lease, and
/// its fence is above the earlier fences of every name.
template <class Connection>
class basic_multi_mutex : public lockable {
 public:
  /// Order and repeats do not matter. Throws `errc::invalid_argument` for a bad name or option, or
  /// unless there are from 1 to `max_names` names.
  template <class = void>  // So that the next one is preferred, where both fit.
  basic_multi_mutex(const basic_client<Connection>& owner,
                    std::initializer_list<std::string_view> names, const lock_options& options = {})
      : lockable{{detail::access::client_of(owner), detail::kind::multi_mutex,
                  std::span{names.begin(), names.size()}, options}} {}

  /// The same, for two literals as in `{{"a", "b"}}`. In any other list, two pointers in braces are
  /// the ends of one name, as they are for `std::string_view`.
  basic_multi_mutex(const basic_client<Connection>& owner,
                    std::initializer_list<detail::two_names> pairs,
                    const lock_options& options = {})
      : basic_multi_mutex{owner, names_in(pairs), options} {}

  /// The same, for names known at run time.
  basic_multi_mutex(const basic_client<Connection>& owner, const std::vector<std::string>& names,
                    const lock_options& options = {})
      : lockable{{detail::access::client_of(owner), detail::kind::multi_mutex,
                  std::vector<std::string_view>(names.begin(), names.end()), options}} {}

 private:
  static std::vector<std::string> names_in(std::initializer_list<detail::two_names> pairs) {
    std::vector<std::string> all;
    for (const detail::two_names& each : pairs) {
      all.insert(all.end(), each.names.begin(), each.names.end());
    }
    return all;
  }
};

/// `basic_multi_mutex` over hiredis.
using multi_mutex = basic_multi_mutex<hiredis_connection>;

}  // namespace redlatch
