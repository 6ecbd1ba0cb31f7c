#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/core.hpp>
#include <redlatch/hiredis/connection.hpp>

namespace redlatch {

/// A Redlock client from one URL per node, so that each can have its own credentials and TLS
/// settings. Other values in a URL's query hold for the whole client.
inline client quorum(const std::vector<std::string>& urls, client_options options = {}) {
  detail::node_list nodes = detail::open_urls(urls, options);
  return detail::access::make<client>(std::in_place,
                                      detail::make_client(std::move(nodes), std::move(options)));
}

/// The same, for a list in braces.
inline client quorum(std::initializer_list<std::string_view> urls, client_options options = {}) {
  detail::node_list nodes = detail::open_urls(urls, options);
  return detail::access::make<client>(std::in_place,
                                      detail::make_client(std::move(nodes), std::move(options)));
}

}  // namespace redlatch
