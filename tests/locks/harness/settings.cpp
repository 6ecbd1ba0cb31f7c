#include "locks/harness/stage.hpp"
#include "locks/harness/test_client.hpp"

namespace redlatch::test {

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
