// Like most of a service's files, this is given the client and does not make it.

#include <redlatch/mutex.hpp>
#include <redlatch/scoped_lock.hpp>

// NOLINTNEXTLINE(misc-use-internal-linkage): no code would be generated for it
bool sell(const redlatch::client& client) {
  redlatch::mutex stock{client, "stock"};
  const redlatch::scoped_lock guard{stock, std::chrono::seconds{3}};
  return guard.valid();
}
