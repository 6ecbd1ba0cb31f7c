// Like most of a service's files, this is given a lock and does not make the client.

#include <redlatch/mutex.hpp>
#include <redlatch/scoped_lock.hpp>

// NOLINTNEXTLINE(misc-use-internal-linkage): no code would be generated for it
bool sell(redlatch::mutex& stock) {
  const redlatch::scoped_lock guard{stock, std::chrono::seconds{3}};
  return guard.valid();
}
