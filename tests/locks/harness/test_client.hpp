#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <redlatch/fair_mutex.hpp>
#include <redlatch/multi_mutex.hpp>
#include <redlatch/mutex.hpp>
#include <redlatch/recursive_mutex.hpp>
#include <redlatch/semaphore.hpp>
#include <redlatch/shared_mutex.hpp>
#include <redlatch/striped_mutex.hpp>

#include "locks/harness/any_lock.hpp"

namespace redlatch::test {

/// A `redlatch::client` that makes its locks out of line, so that one file compiles the engine.
class test_client final : public any_client {
 public:
  explicit test_client(const std::string& url, const client_options& options = {});
  /// Through `redlatch::quorum`.
  explicit test_client(const std::vector<std::string>& urls, const client_options& options = {});

  /// For the kinds that take only a name.
  template <class Lock>
  [[nodiscard]] Lock open(const std::string& name, const lock_options& options = {}) const;
  [[nodiscard]] semaphore open_semaphore(const std::string& name, std::int64_t permits,
                                         const lock_options& options = {}) const;
  [[nodiscard]] multi_mutex open_multi(const std::vector<std::string>& names,
                                       const lock_options& options = {}) const;
  [[nodiscard]] striped_mutex open_striped(const std::string& name, std::int64_t stripes,
                                           const lock_options& options = {}) const;

  [[nodiscard]] statistics stats() const override;
  [[nodiscard]] lock_info inspect(const std::string& name) const override;

 private:
  [[nodiscard]] lock_ptr define(kind of, const std::string& name,
                                const lock_options& options) const override;

  std::shared_ptr<client> client_;
};

}  // namespace redlatch::test
