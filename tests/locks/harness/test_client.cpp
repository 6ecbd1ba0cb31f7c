#include "locks/harness/test_client.hpp"

#include <redlatch/redlatch.hpp>

#include "locks/harness/erasure.hpp"
#include "locks/harness/stage.hpp"

namespace redlatch::test {

test_client::test_client(const std::string& url, const client_options& options)
    : client_{url, options} {}

test_client::test_client(const std::vector<std::string>& urls, const client_options& options)
    : client_{quorum(urls, options)} {}

lock_ptr test_client::define(kind of, const std::string& name, const lock_options& options) const {
  return make_lock(client_, of, name, options);
}

std::vector<setting> settings() {
  // Nothing fails here, so a server that is only short of CPU must not be replaced.
  constexpr std::chrono::seconds lenient{30};
  return {
      {"single"},
#ifdef REDLATCH_TLS
      {"tls", {.tls = true, .password = "secret"}},
#endif
      {"replicated", {.replicas = 2}, "min_replicas=1"},
      {"sentinel", {.shape = topology::sentinel, .failure_timeout = lenient}},
      {"cluster", {.shape = topology::cluster, .failure_timeout = lenient}},
      // With a node down, the guard would hold new servers back for the longest ttl.
      {"redlock", {.shape = topology::redlock, .masters = 5}, "restart_guard=false"},
  };
}

std::unique_ptr<any_client> open_client(const stage& place) {
  return std::make_unique<test_client>(place.url());
}

}  // namespace redlatch::test
