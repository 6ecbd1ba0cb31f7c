#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/detail/api/client_controls.hpp>
#include <redlatch/detail/lock/option_checks.hpp>
#include <redlatch/detail/testing/memory_node.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail::testing {

/// The clients of one `shared_server`. It changes something for all of them, and then lets them
/// come to rest. `redlatch::testing::server` has the contracts.
class client_group {
 public:
  const std::shared_ptr<shared_server> server = std::make_shared<shared_server>();

  client_ptr add(client_options options) {
    node_list nodes;
    nodes.push_back(std::make_unique<memory_node>(server));
    std::string prefix = options.key_prefix;
    controlled_client made =
        make_controlled_client(std::move(nodes), std::move(options), server->time);
    const std::scoped_lock guard{mutex_};
    std::erase_if(members_, [](const member& each) { return each.controls->expired(); });
    members_.push_back({std::move(made.controls), std::move(prefix)});
    return std::move(made.client);
  }

  bool lose(std::string_view name) {
    const std::vector<member> all = members();
    std::vector<std::string> keys;
    keys.reserve(all.size());
    for (const member& each : all) {
      keys.push_back(checked_key(each.key_prefix, name));
    }
    bool wait_for_callbacks = true;
    settle(wait_for_callbacks);
    // A waiter may take the lock as soon as its key is gone, and that hold must stay.
    const clock::time_point removed_at = server->time->now();
    const bool was_held = std::ranges::count_if(keys, [this](const std::string& key) {
                            return remove_lock(key);
                          }) > 0;
    for (const member& each : all) {
      each.controls->lose(each.key_prefix + std::string{name}, removed_at);
    }
    server->wake_waiters();
    wait_for_callbacks = true;
    settle(wait_for_callbacks);
    return was_held;
  }

  /// If the clock skipped past a renewal, the hold would be lost. So it goes from one thing that is
  /// due to the next. A time of zero only lets the clients come to rest.
  void advance(clock::duration left) {
    bool wait_for_callbacks = true;
    for (clock::time_point next = settle(wait_for_callbacks); left > clock::duration::zero();
         next = settle(wait_for_callbacks)) {
      const clock::duration step = std::min(left, time_until(next, server->time->now()));
      server->time->skip(step);
      left -= step;
    }
  }

 private:
  struct member {
    std::shared_ptr<client_controls> controls;
    std::string key_prefix;
  };

  /// A callback may block for as long as it likes, and may be the caller.
  static constexpr std::chrono::seconds callback_limit{1};
  /// Other threads may keep the clients busy for ever.
  static constexpr int most_rounds = 100;

  std::vector<member> members() {
    const std::scoped_lock guard{mutex_};
    return members_;
  }

  /// Returns whether there was one. Every lock expires, so a key that does not is somebody's data.
  [[nodiscard]] bool remove_lock(const std::string& key) const {
    return server->call({"PTTL", key}).integer >= 0 && server->call({"DEL", key}).integer > 0;
  }

  /// Returns whether they ended in time. It sets `waited` if any was running.
  static bool await_callbacks(client_controls& client, bool& waited) {
    const auto limit = clock::now() + callback_limit;
    while (client.runs_callbacks()) {
      if (clock::now() > limit) {
        return false;
      }
      waited = true;
      std::this_thread::sleep_for(std::chrono::microseconds{20});
    }
    return true;
  }

  /// Returns when something is next due. It clears `wait_for_callbacks` if one of them blocks.
  clock::time_point settle(bool& wait_for_callbacks) {
    clock::time_point next = never;
    bool again = true;
    for (int round = 0; again && round < most_rounds; ++round) {
      const std::uint64_t before = server->activity();
      next = never;
      again = false;
      for (const member& each : members()) {
        const std::uint64_t ended = each.controls->callbacks_ended();
        next = std::min(next, each.controls->catch_up());
        wait_for_callbacks = wait_for_callbacks && await_callbacks(*each.controls, again);
        // If a callback ended between those two steps, it may have set a timer that `next` lacks.
        again = again || each.controls->callbacks_ended() != ended;
      }
      again = again || server->activity() != before;
    }
    return next;
  }

  std::mutex mutex_;
  std::vector<member> members_;
};

}  // namespace redlatch::detail::testing
