#pragma once

namespace redlatch {

class hiredis_connection;

template <class Connection>
class basic_client;

/// The client over hiredis. Include `<redlatch/client.hpp>` to make one.
using client = basic_client<hiredis_connection>;

}  // namespace redlatch
