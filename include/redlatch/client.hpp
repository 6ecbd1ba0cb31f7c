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
  std::vector<hiredis_connection> nodes;
  const tls_options common = options.tls;
  const std::string common_file = options.password_file;
  if (options.credentials) {
    options.credentials = detail::one_at_a_time(std::move(options.credentials));
  }
  for (const std::string& url : urls) {
    options.tls = common;
    options.password_file = common_file;
    for (hiredis_connection& each : hiredis_connection::open(url, options)) {
      nodes.push_back(std::move(each));
    }
  }
  return quorum(std::move(nodes), std::move(options));
}

/// The same, for a list in braces.
inline client quorum(std::initializer_list<std::string_view> urls, client_options options = {}) {
  return quorum(std::vector<std::string>(urls.begin(), urls.end()), std::move(options));
}

}  // namespace redlatch
