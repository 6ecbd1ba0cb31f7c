// Runs the contract on a connection from examples/adapters.

#include <redlatch/core.hpp>

#include "locks/harness/erasure.hpp"
#include "locks/harness/stage.hpp"

#ifdef REDLATCH_TEST_REDIS_PLUS_PLUS
#include "adapters/redis_plus_plus.hpp"
using adapter = redis_plus_plus;
#else
#include "adapters/blocking_hiredis.hpp"
using adapter = blocking_hiredis;
#endif

namespace redlatch::test {
namespace {

class adapter_client final : public any_client {
 public:
  explicit adapter_client(const stage& place)
      : client_{adapter{"127.0.0.1", place.servers().master_of().port()},
                {.key_prefix = place.prefix()}} {}

  [[nodiscard]] statistics stats() const override { return client_.stats(); }
  [[nodiscard]] lock_info inspect(const std::string& name) const override {
    return client_.inspect(name);
  }

 private:
  [[nodiscard]] lock_ptr define(kind of, const std::string& name,
                                const lock_options& options) const override {
    return make_lock(client_, of, name, options);
  }

  basic_client<adapter> client_;
};

}  // namespace

std::vector<setting> settings() { return {{"single"}}; }

std::unique_ptr<any_client> open_client(const stage& place) {
  return std::make_unique<adapter_client>(place);
}

}  // namespace redlatch::test
