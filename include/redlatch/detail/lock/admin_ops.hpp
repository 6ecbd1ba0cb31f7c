#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/inspect_reply.hpp>
#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/lock/option_checks.hpp>

// Looking at named locks, and breaking them. `basic_client` has the contracts.

namespace redlatch::detail {

/// Throws unless the client can make an operator's call now.
inline void check_admin_call(const lock_core& core, std::string_view key) {
  if (const auto refusal = core.refusal(key)) {
    throw error{refusal->code, refusal->text};
  }
  if (!core.nodes.options.scripting) {
    core.nodes.raise(key, {errc::unsupported, "this call needs scripts, but scripting is false"});
  }
}

/// Sends a request for each key, side by side, and gives what `read` makes of each, in order. It is
/// an error if a majority does not answer one. `nodes` is 0 for all.
template <class T>
void ask_about_each(node_group& group, const std::vector<std::string>& keys, node_set nodes,
                    const std::function<store_request(const std::string&)>& make,
                    T (*read)(const quorum_request&), completion<std::vector<T>> on_done) {
  struct gathered {
    outcome<std::vector<T>> result;
    std::size_t open;
    completion<std::vector<T>> on_done;
  };
  if (keys.empty()) {
    on_done({});
    return;
  }
  const auto all = std::make_shared<gathered>(
      gathered{{std::vector<T>(keys.size())}, keys.size(), std::move(on_done)});
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const auto on_decision = [&group, all, read, index,
                              key = keys[index]](const quorum_request& asked) {
      if (asked.count().majority_replied()) {
        all->result.value[index] = read(asked);
      } else {
        all->result.error = group.about_lock(key, asked.cause());
      }
      if (--all->open == 0) {
        all->on_done(std::move(all->result));
      }
    };
    quorum_request::start(group, {.request = make(keys[index]),
                                  .deadline = group.io_deadline(),
                                  .wait = wait_for::all_briefly,
                                  .nodes = nodes,
                                  .on_decision = on_decision});
  }
}

inline void inspect_keys(node_group& nodes, const std::vector<std::string>& keys,
                         completion<std::vector<inspect_reply>> on_done) {
  ask_about_each<inspect_reply>(
      nodes, keys, 0, [&nodes](const std::string& key) { return nodes.scripts().inspect(key); },
      [](const quorum_request& asked) { return inspect_reply{asked}; }, std::move(on_done));
}

/// Gives for each key whether it was deleted.
inline void force_unlock_keys(node_group& nodes, const std::vector<std::string>& keys,
                              bool only_if_stuck, completion<std::vector<bool>> on_done) {
  ask_about_each<bool>(
      nodes, keys, 0,
      [&](const std::string& key) { return nodes.scripts().force_unlock(key, only_if_stuck); },
      [](const quorum_request& asked) { return asked.count().yes > 0; }, std::move(on_done));
}

inline void start_inspect(lock_core& core, std::string_view name, completion<lock_info> on_done) {
  const std::string key = checked_key(core.nodes.options.key_prefix, name);
  check_admin_call(core, key);
  inspect_keys(
      core.nodes, {key},
      [&core, key, done = std::move(on_done)](const outcome<std::vector<inspect_reply>>& seen) {
        if (seen.error) {
          done({.error = seen.error});
        } else if (seen.value.front().is_other_type()) {
          done({.error = core.nodes.about_lock(
                    key, {errc::wrong_type, "the key holds something that is not a lock"})});
        } else {
          done({seen.value.front().describe(core.nodes.name_of(key))});
        }
      });
}

inline void start_force_unlock(lock_core& core, std::string_view name, completion<bool> on_done) {
  const std::string key = checked_key(core.nodes.options.key_prefix, name);
  check_admin_call(core, key);
  force_unlock_keys(core.nodes, {key}, false,
                    [done = std::move(on_done)](const outcome<std::vector<bool>>& removed) {
                      done({removed.value.front(), removed.error});
                    });
}

}  // namespace redlatch::detail
