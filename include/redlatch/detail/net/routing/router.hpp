#pragma once

#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/net/pipeline.hpp>

namespace redlatch::detail::net {

/// Decides which server gets a request or a subscription. The calls are those of the connection
/// concepts.
class router : public detail::node {
 public:
  [[nodiscard]] std::string address() const final { return address_; }
  void set_address(std::string address) { address_ = std::move(address); }

 private:
  std::string address_;
};

/// Moves finished jobs to the caller's results.
inline void report(std::vector<job>& done, progress& results) {
  for (const job& each : done) {
    results.finished.push_back(each.batch);
  }
  done.clear();
}

}  // namespace redlatch::detail::net
