#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <redlatch/locks.hpp>

#include "locks/harness/any_lock.hpp"

namespace redlatch::test {

/// A `redlatch::client` that is made out of line, so that one file compiles the engine.
class test_client final : public any_client {
 public:
  explicit test_client(const std::string& url, const client_options& options = {});
  /// Through `redlatch::quorum`.
  explicit test_client(const std::vector<std::string>& urls, const client_options& options = {});

  /// For the kinds that take only a name.
  template <class Lock>
  [[nodiscard]] Lock open(const std::string& name, const lock_options& options = {}) const {
    return {client_, name, options};
  }
  [[nodiscard]] semaphore open_semaphore(const std::string& name, std::int64_t permits,
                                         const lock_options& options = {}) const {
    return {client_, name, permits, options};
  }
  [[nodiscard]] multi_mutex open_multi(const std::vector<std::string>& names,
                                       const lock_options& options = {}) const {
    return {client_, names, options};
  }
  [[nodiscard]] striped_mutex open_striped(const std::string& name, std::int64_t stripes,
                                           const lock_options& options = {}) const {
    return {client_, name, stripes, options};
  }

  [[nodiscard]] statistics stats() const override { return client_.stats(); }
  [[nodiscard]] lock_info inspect(const std::string& name) const override {
    return client_.inspect(name);
  }

 private:
  [[nodiscard]] lock_ptr define(kind of, const std::string& name,
                                const lock_options& options) const override;

  client client_;
};

}  // namespace redlatch::test
