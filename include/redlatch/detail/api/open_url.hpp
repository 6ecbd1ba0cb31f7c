#pragma once

#include <string_view>

#include <redlatch/detail/api/linkage.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail {

/// The built-in connections for a URL. The contract is that of `hiredis_connection::open`.
REDLATCH_ENTRY node_list open_url(std::string_view url, client_options& options);

}  // namespace redlatch::detail
