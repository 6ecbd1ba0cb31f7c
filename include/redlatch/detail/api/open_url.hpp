#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/detail/api/linkage.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail {

/// The built-in connections for a URL. The contract is that of `hiredis_connection::open`.
REDLATCH_ENTRY node_list open_url(std::string_view url, client_options& options);

/// The nodes of a Redlock, from one URL each. The contract is that of `quorum`.
REDLATCH_ENTRY node_list open_urls(const std::vector<std::string>& urls, client_options& options);
REDLATCH_ENTRY node_list open_urls(std::initializer_list<std::string_view> urls,
                                   client_options& options);

}  // namespace redlatch::detail
