#pragma once

// Everything but the hiredis connection, for those who bring their own.

#include <concepts>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/make_client.hpp>
#include <redlatch/detail/api/open_url.hpp>
#include <redlatch/locks.hpp>

#ifndef REDLATCH_COMPILED
#include <redlatch/detail/runtime/make_client.hpp>
#endif

namespace redlatch {

template <class Connection>
struct detail::client_maker {
  static_assert(connection<Connection>);

  static client_ptr make(std::vector<Connection> connections, client_options options) {
    node_list nodes;
    for (Connection& each : connections) {
      if constexpr (polled_connection<Connection>) {
        nodes.push_back(std::make_unique<polled_node<Connection>>(std::move(each)));
      } else {
        nodes.push_back(
            make_threaded_node(std::make_unique<blocking_link_of<Connection>>(std::move(each))));
      }
    }
    return make_client(std::move(nodes), std::move(options));
  }

  static client_ptr make(std::string_view url, client_options&& options) {
    // The built-in connection only wraps a node. Leaving the wrapper out saves compile time.
    if constexpr (std::same_as<Connection, hiredis_connection>) {
      node_list nodes = open_url(url, options);
      return make_client(std::move(nodes), std::move(options));
    } else {
      auto connections = Connection::open(url, options);
      return make(std::move(connections), std::move(options));
    }
  }
};

template <connection Connection>
basic_client(Connection) -> basic_client<Connection>;
template <connection Connection>
basic_client(Connection, client_options) -> basic_client<Connection>;

/// A Redlock client over independent servers, one connection each. Throws
/// `errc::invalid_argument` if two have one address.
template <connection Connection>
basic_client<Connection> quorum(std::vector<Connection> nodes, client_options options = {}) {
  return detail::access::make<basic_client<Connection>>(
      std::in_place, detail::client_maker<Connection>::make(std::move(nodes), std::move(options)));
}

}  // namespace redlatch
