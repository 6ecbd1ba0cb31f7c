#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include <redlatch/detail/api/client_controls.hpp>
#include <redlatch/detail/runtime/client_impl.hpp>
#include <redlatch/detail/runtime/system_environment.hpp>

namespace redlatch::detail {

class shifted_environment final : public system_environment {
 public:
  explicit shifted_environment(std::shared_ptr<const shifted_clock> time)
      : time_{std::move(time)} {}

  [[nodiscard]] clock::time_point now() const noexcept override { return time_->now(); }

 private:
  std::shared_ptr<const shifted_clock> time_;
};

class runtime_controls final : public client_controls {
 public:
  explicit runtime_controls(std::weak_ptr<client_impl> client) : client_{std::move(client)} {}

  [[nodiscard]] bool expired() const noexcept override { return client_.expired(); }

  clock::time_point catch_up() override {
    const auto client = client_.lock();
    if (!client) {
      return never;
    }
    client_runtime& runtime = client->runtime;
    // The node needs no poll, so this thread can run the loop while another is the driver.
    const auto next = runtime.driver.locked([&runtime] {
      event_loop& loop = runtime.core.nodes.loop;
      poll_set polls;
      for (loop.prepare(polls); polls.wake_at <= polls.now; loop.prepare(polls)) {
        loop.dispatch(polls);
      }
      runtime.driver.interrupt();  // Its threads sleep by the real clock.
      return polls.wake_at;
    });
    return std::min(next, runtime.watcher.catch_up());
  }

  [[nodiscard]] bool runs_callbacks() override {
    const auto client = client_.lock();
    return client &&
           (client->runtime.driver.delivering() || client->runtime.watcher.runs_callbacks());
  }

  [[nodiscard]] std::uint64_t callbacks_ended() override {
    const auto client = client_.lock();
    return client ? client->runtime.watcher.callbacks_ended() : 0;
  }

  void lose(std::string_view key, clock::time_point time) override {
    if (const auto client = client_.lock()) {
      client->runtime.driver.locked([&] { client->runtime.core.renewer.lose_all(key, time); });
    }
  }

 private:
  std::weak_ptr<client_impl> client_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): inline, or else included by one file alone
REDLATCH_ENTRY controlled_client make_controlled_client(node_list nodes, client_options options,
                                                        std::shared_ptr<const shifted_clock> time) {
  const auto client = client_impl::make(std::move(nodes), std::move(options),
                                        std::make_shared<shifted_environment>(std::move(time)));
  return {client, std::make_shared<runtime_controls>(client)};
}

}  // namespace redlatch::detail
