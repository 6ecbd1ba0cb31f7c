// Runs the contract of tests/locks through the asynchronous calls.

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include <redlatch/redlatch.hpp>

#include "async/started.hpp"
#include "locks/harness/erasure.hpp"
#include "locks/harness/stage.hpp"

namespace redlatch::test {
namespace {

class async_client final : public any_client {
 public:
  explicit async_client(const std::string& url) : client_{url, counting_options()} {
    const std::scoped_lock guard{all_mutex};
    all.insert(this);
  }
  async_client(const async_client&) = delete;
  async_client& operator=(const async_client&) = delete;
  ~async_client() override {
    const std::scoped_lock guard{all_mutex};
    all.erase(this);
  }

  [[nodiscard]] statistics stats() const override { return client_.stats(); }
  [[nodiscard]] lock_info inspect(const std::string& name) const override {
    return started(client_.async_inspect(name)).get();
  }

  /// The destructor of these leases does not wait, so another client's single try could come
  /// before the release. This waits for the releases of all clients but `except`.
  static void await_releases(const detail::client_interface& except) {
    const std::scoped_lock guard{all_mutex};
    for (const async_client* each : all) {
      if (detail::access::client_of(each->client_).get() != &except) {
        const statistics seen = each->stats();
        wait_until("the releases are answered",
                   [&] { return *each->ended_ >= seen.successes - seen.current_holds; });
      }
    }
  }

 private:
  [[nodiscard]] lock_ptr define(kind of, const std::string& name,
                                const lock_options& options) const override;

  [[nodiscard]] client_options counting_options() const {
    client_options options;
    options.on_event = [ended = ended_](const event& what) {
      *ended += what.type == event_type::released || what.type == event_type::lost ? 1 : 0;
    };
    return options;
  }

  static inline std::mutex all_mutex;
  static inline std::set<const async_client*> all;  // NOLINT(cert-err58-cpp): it is empty

  std::shared_ptr<std::atomic<std::uint64_t>> ended_ =
      std::make_shared<std::atomic<std::uint64_t>>();
  client client_;
};

std::optional<lease> try_on(const leasable& lock, operation<std::optional<lease>> call) {
  async_client::await_releases(detail::access::handle_of(lock).client());
  return started(std::move(call)).get();
}

struct async_plain_side final : plain_side {
  using plain_side::plain_side;

  lease acquire() override { return started(subject().async_acquire()).get(); }
  std::optional<lease> acquire(const std::stop_token& stop) override {
    return started(subject().async_acquire(stop)).get();
  }
  std::optional<lease> try_acquire() override {
    return try_on(subject(), subject().async_try_acquire());
  }
  std::optional<lease> try_acquire_for(milliseconds timeout, const std::stop_token& stop) override {
    return try_on(subject(), subject().async_try_acquire_for(timeout, stop));
  }
};

struct async_shared_side final : shared_side<hiredis_connection> {
  using shared_side::shared_side;

  lease acquire() override { return started(subject().async_acquire_shared()).get(); }
  std::optional<lease> acquire(const std::stop_token& stop) override {
    return started(subject().async_acquire_shared(stop)).get();
  }
  std::optional<lease> try_acquire() override {
    return try_on(subject(), subject().async_try_acquire_shared());
  }
  std::optional<lease> try_acquire_for(milliseconds timeout, const std::stop_token& stop) override {
    return try_on(subject(), subject().async_try_acquire_shared_for(timeout, stop));
  }
};

lock_ptr async_client::define(kind of, const std::string& name, const lock_options& options) const {
  return make_lock<hiredis_connection, async_plain_side, async_shared_side>(client_, of, name,
                                                                            options);
}

}  // namespace

// The asynchronous calls know nothing of deployments, so these stand for all.
std::vector<setting> settings() {
  return {{"single"},
          {"cluster", {.shape = topology::cluster, .failure_timeout = 30s}},
          {"redlock", {.shape = topology::redlock, .masters = 5}, "restart_guard=false"}};
}

std::unique_ptr<any_client> open_client(const stage& place) {
  return std::make_unique<async_client>(place.url());
}

}  // namespace redlatch::test
