// Runs the contract of tests/locks on the test kit.

#include <redlatch/testing.hpp>

#include "locks/harness/erasure.hpp"
#include "locks/harness/stage.hpp"

namespace redlatch::test {
namespace {

redlatch::testing::server& shared_kit() {
  static redlatch::testing::server kit;
  return kit;
}

answer call_in_memory(const words& command) {
  const reply given = shared_kit().call(command);
  answer converted{.integer = given.integer};
  for (const reply& each : given.elements) {
    converted.elements.push_back({.text = each.text});
  }
  return converted;
}

class kit_client final : public any_client {
 public:
  explicit kit_client(const stage& place)
      : client_{shared_kit().client({.key_prefix = place.prefix()})} {}

  [[nodiscard]] statistics stats() const override { return client_.stats(); }
  [[nodiscard]] lock_info inspect(const std::string& name) const override {
    return client_.inspect(name);
  }

 private:
  [[nodiscard]] lock_ptr define(kind of, const std::string& name,
                                const lock_options& options) const override {
    return make_lock(client_, of, name, options);
  }

  client client_;
};

}  // namespace

std::vector<setting> settings() {
  return {{.name = "in_memory", .call_in_memory = call_in_memory}};
}

std::unique_ptr<any_client> open_client(const stage& place) {
  return std::make_unique<kit_client>(place);
}

}  // namespace redlatch::test
