// Without `redlatch::compiled`, this file compiles the whole engine.

#include <redlatch/redlatch.hpp>

// NOLINTNEXTLINE(misc-use-internal-linkage): no code would be generated for it
bool sell(const char* url) {
  const redlatch::client client{url};
  redlatch::mutex stock{client, "stock"};
  const redlatch::scoped_lock guard{stock, std::chrono::seconds{3}};
  return guard.valid();
}
