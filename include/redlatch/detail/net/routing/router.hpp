#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/net/job.hpp>

namespace redlatch::detail::net {

/// Decides which server gets a request or a subscription. The calls are those of the connection
/// concepts.
class router : public detail::node {
 public:
  [[nodiscard]] std::string address() const final { return address_; }
  void set_address(std::string address) { address_ = std::move(address); }

 protected:
  /// Gives a copy of the settings to use for this router's links.
  [[nodiscard]] connection_settings own(connection_settings settings) const {
    settings.deployment = state_;
    return settings;
  }

  /// Moves finished jobs, and what the links have to tell, to the caller's results.
  void report(std::vector<job>& done, progress& results) const {
    for (const job& each : done) {
      each.batch->deployment_answered = state_->answered;
      results.finished.push_back(each.batch);
    }
    done.clear();
    for (notice& each : state_->notices) {
      results.notices.push_back(std::move(each));
    }
    state_->notices.clear();
  }

 private:
  std::string address_;
  std::shared_ptr<deployment_state> state_ = std::make_shared<deployment_state>();
};

}  // namespace redlatch::detail::net
