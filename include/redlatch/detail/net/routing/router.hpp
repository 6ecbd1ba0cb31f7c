#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/net/routing/direct_requests.hpp>

namespace redlatch::detail::net {

/// Decides which server gets a request or a subscription. The calls are those of the connection
/// concepts. This part is the same for every deployment.
class router : public detail::node {
 public:
  [[nodiscard]] std::string address() const final { return address_; }
  void set_address(std::string address) { address_ = std::move(address); }

  void submit(request& batch) final {
    if (batch.server && !batch.server->empty()) {
      direct_.submit(batch, *batch.server);
    } else {
      route({&batch});
    }
  }

  void prepare(poll_set& polls) final {
    prepare_links(polls);
    direct_.prepare(polls);
  }

  void advance(const poll_set& polls, progress& results) final {
    advance_links(polls, results.notices);
    direct_.advance(polls, done_);
    deployment_state& state = *settings_.deployment;
    for (const job& each : done_) {
      each.batch->deployment_answered = state.answered;
      results.finished.push_back(each.batch);
    }
    done_.clear();
    for (notice& each : state.notices) {
      results.notices.push_back(std::move(each));
    }
    state.notices.clear();
  }

 protected:
  explicit router(connection_settings for_data_servers)
      : settings_{with_state(std::move(for_data_servers), std::make_shared<deployment_state>())},
        direct_{settings_} {}

  static connection_settings with_state(connection_settings settings,
                                        std::shared_ptr<deployment_state> state) {
    settings.deployment = std::move(state);
    return settings;
  }

  virtual void route(const job& work) = 0;
  virtual void prepare_links(poll_set& polls) = 0;
  /// Appends the jobs that have ended to `done_`.
  virtual void advance_links(const poll_set& polls, std::vector<notice>& notices) = 0;

  connection_settings settings_;
  std::vector<job> done_;

 private:
  direct_requests direct_;
  std::string address_;
};

}  // namespace redlatch::detail::net
