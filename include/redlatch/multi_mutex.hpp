#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/lockable.hpp>

namespace redlatch {
namespace detail {

/// A `std::string_view` in a braced list of names.
struct listed_name : std::string_view {
  using std::string_view::string_view;
  template <std::convertible_to<std::string_view> Text>
  listed_name(const Text& text) : std::string_view(text) {}

  /// One pair of braces too many would make two names the ends of one range of characters.
  template <std::size_t First, std::size_t Second>
  listed_name(const char (&)[First], const char (&)[Second]) = delete;  // NOLINT(*-c-arrays)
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
  basic_multi_mutex(const basic_client<Connection>& owner,
                    std::initializer_list<detail::listed_name> names,
                    const lock_options& options = {})
      : lockable{define(owner, names, options)} {}

  /// The same, for a list that has been made already.
  template <std::same_as<std::string_view> Name>
  basic_multi_mutex(const basic_client<Connection>& owner, std::initializer_list<Name> names,
                    const lock_options& options = {})
      : lockable{define(owner, names, options)} {}

  /// The same, for names known at run time.
  basic_multi_mutex(const basic_client<Connection>& owner, const std::vector<std::string>& names,
                    const lock_options& options = {})
      : lockable{define(owner, names, options)} {}

 private:
  template <class Names>
  static detail::lock_handle define(const basic_client<Connection>& owner, const Names& names,
                                    const lock_options& options) {
    return {detail::access::client_of(owner), detail::kind::multi_mutex,
            std::vector<std::string_view>(names.begin(), names.end()), options};
  }
};

/// `basic_multi_mutex` over hiredis.
using multi_mutex = basic_multi_mutex<hiredis_connection>;

}  // namespace redlatch
