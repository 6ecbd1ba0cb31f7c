#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/testing/shared_server.hpp>

namespace redlatch::detail::testing {

/// A client's connection to a `shared_server`. A request runs when it is written.
class memory_node final : public node {
 public:
  explicit memory_node(std::shared_ptr<shared_server> server) : server_{std::move(server)} {
    server_->attach(link_);
  }
  memory_node(const memory_node&) = delete;
  memory_node& operator=(const memory_node&) = delete;
  ~memory_node() override { server_->detach(link_); }

  void submit(request& batch) override { unwritten_.push_back(&batch); }

  void prepare(poll_set& polls) override {
    for (request* each : std::exchange(unwritten_, {})) {
      server_->run(*each);
      answered_.push_back(each);
    }
    polls.watch(link_.wakeup.descriptor(), POLLIN);
    if (!answered_.empty() || server_->has_notices(link_)) {
      polls.wake_by(polls.now);
    }
  }

  void advance(const poll_set& /*polls*/, progress& results) override {
    results.finished.insert(results.finished.end(), answered_.begin(), answered_.end());
    answered_.clear();
    for (notice& each : server_->take_notices(link_)) {
      results.notices.push_back(std::move(each));
    }
  }

  void subscribe(const std::string& channel, int /*slot*/) override {
    server_->subscribe(link_, channel);
  }
  void unsubscribe(const std::string& channel) override { server_->unsubscribe(link_, channel); }
  [[nodiscard]] std::string address() const override { return server_address; }

 private:
  std::shared_ptr<shared_server> server_;
  shared_server::link link_;
  std::vector<request*> unwritten_;
  std::vector<request*> answered_;
};

}  // namespace redlatch::detail::testing
