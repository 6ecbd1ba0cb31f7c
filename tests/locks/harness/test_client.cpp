#include "locks/harness/test_client.hpp"

#include <redlatch/redlatch.hpp>

#include "locks/harness/erasure.hpp"
#include "locks/harness/stage.hpp"

namespace redlatch::test {

test_client::test_client(const std::string& url, const client_options& options)
    : client_{std::make_shared<client>(url, options)} {}

test_client::test_client(const std::vector<std::string>& urls, const client_options& options)
    : client_{std::make_shared<client>(quorum(urls, options))} {}

template <class Lock>
Lock test_client::open(const std::string& name, const lock_options& options) const {
  return Lock{*client_, name, options};
}

template mutex test_client::open(const std::string&, const lock_options&) const;
template recursive_mutex test_client::open(const std::string&, const lock_options&) const;
template fair_mutex test_client::open(const std::string&, const lock_options&) const;
template shared_mutex test_client::open(const std::string&, const lock_options&) const;

semaphore test_client::open_semaphore(const std::string& name, std::int64_t permits,
                                      const lock_options& options) const {
  return {*client_, name, permits, options};
}

multi_mutex test_client::open_multi(const std::vector<std::string>& names,
                                    const lock_options& options) const {
  return {*client_, names, options};
}

striped_mutex test_client::open_striped(const std::string& name, std::int64_t stripes,
                                        const lock_options& options) const {
  return {*client_, name, stripes, options};
}

statistics test_client::stats() const { return client_->stats(); }

lock_info test_client::inspect(const std::string& name) const { return client_->inspect(name); }

lock_ptr test_client::define(kind of, const std::string& name, const lock_options& options) const {
  return make_lock(*client_, of, name, options);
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
