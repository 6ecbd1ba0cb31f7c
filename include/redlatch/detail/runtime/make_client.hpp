#pragma once

#include <memory>
#include <utility>

#include <redlatch/detail/api/make_client.hpp>
#include <redlatch/detail/runtime/client_impl.hpp>
#include <redlatch/detail/runtime/controlled_client.hpp>
#include <redlatch/detail/runtime/system_environment.hpp>
#include <redlatch/detail/runtime/threaded_connection.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else included by one file alone
namespace redlatch::detail {

REDLATCH_ENTRY client_ptr make_client(node_list&& nodes, client_options&& options) {
  return client_impl::make(std::move(nodes), std::move(options),
                           std::make_shared<system_environment>());
}

REDLATCH_ENTRY std::unique_ptr<node> make_threaded_node(std::unique_ptr<blocking_link> link) {
  return std::make_unique<threaded_connection>(std::move(link));
}

}  // namespace redlatch::detail
// NOLINTEND(misc-definitions-in-headers)
