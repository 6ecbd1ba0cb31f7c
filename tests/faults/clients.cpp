#include "faults/clients.hpp"

#include <utility>

namespace redlatch::faults {

client open_client(const std::string& url, const client_options& options) {
  return client{url, options};
}

basic_client<relay> open_client(std::vector<relay> nodes, const client_options& options) {
  return quorum(std::move(nodes), options);
}

}  // namespace redlatch::faults
