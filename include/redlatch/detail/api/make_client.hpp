#pragma once

#include <memory>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/api/linkage.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail {

/// Starts an engine on these nodes. Throws `errc::invalid_argument` for a bad option.
REDLATCH_ENTRY client_ptr make_client(node_list&& nodes, client_options&& options);

/// Gives a blocking connection a thread, which makes it a node.
REDLATCH_ENTRY std::unique_ptr<node> make_threaded_node(std::unique_ptr<blocking_link> link);

}  // namespace redlatch::detail
