#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include <redlatch/detail/api/linkage.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail {

using credentials_function = std::function<credentials(std::string_view)>;

/// Copies of the result share the one function and take turns, so it needs no mutex of its own.
inline credentials_function one_at_a_time(credentials_function function) {
  const auto shared = std::make_shared<std::pair<std::mutex, credentials_function>>();
  shared->second = std::move(function);
  return [shared](std::string_view server) {
    const std::scoped_lock turn{shared->first};
    return shared->second(server);
  };
}

/// The built-in connections for a URL. The contract is that of `hiredis_connection::open`.
REDLATCH_ENTRY node_list open_url(std::string_view url, client_options& options);

}  // namespace redlatch::detail
