#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/quorum/node_group.hpp>
#include <redlatch/detail/store/command_rules.hpp>
#include <redlatch/detail/store/guarded_call.hpp>

// What is checked before guarded commands are sent. These read only what never changes, so any
// thread may call them. Each throws `errc::invalid_argument` or `errc::unsupported`.

namespace redlatch::detail {

/// Throws unless one server can check a hold of this lock.
inline void check_one_server(const node_group& nodes, const lock_spec& spec) {
  if (nodes.is_redlock()) {
    nodes.raise(spec.key, {errc::unsupported,
                           "guarded commands, once and periodic need one master for their data, "
                           "but Redlock has several; use a fence, or another deployment"});
  }
  for (const std::string& key : spec.keys()) {
    if (nodes.cluster && hash_slot(key) != hash_slot(spec.key)) {
      nodes.raise(key, {errc::unsupported,
                        "guarded commands need all the names of a multi_mutex in one slot; give "
                        "them one hash tag"});
    }
  }
}

inline void check_limits(const node_group& nodes, const lock_spec& spec,
                         const std::vector<command>& commands) {
  const auto check = [&](std::size_t found, std::size_t most, const char* what) {
    if (found > most) {
      nodes.raise(spec.key,
                  {errc::invalid_argument, "there are " + std::to_string(found) + what +
                                               ", but the limit is " + std::to_string(most)});
    }
  };
  check(commands.size(), max_commands, " commands");
  std::size_t words = 0;
  std::size_t bytes = 0;
  for (const command& each : commands) {
    check(each.size(), max_command_words, " words in one command");
    words += each.size();
    for (const std::string& word : each) {
      bytes += word.size();
    }
  }
  check(words, max_total_words, " words in the commands");
  check(bytes, max_total_bytes, " bytes in the commands");
}

/// What is wrong with a user's command, or empty. `name` is its first word in lower case.
inline std::string fault_of(const node_group& nodes, const lock_spec& spec, std::string_view name,
                            const command& words) {
  if (name.empty()) {
    return "is empty";
  }
  // Some servers end a name at a zero byte, and would then run a command that is refused here.
  if (std::ranges::any_of(name, [](char each) { return each <= ' ' || each > '~'; })) {
    return "is no command's name; give each word as a string of its own";
  }
  std::string fault{refusal_of(name, words)};
  if (!fault.empty()) {
    return fault;
  }
  for_each_key(name, words, [&](const std::string& key) {
    if (contains(key, companion_mark) || std::ranges::binary_search(spec.keys(), key)) {
      fault = "names " + in_quotes(key) + ", which is one of the lock's own keys";
    } else if (nodes.cluster && hash_slot(key) != hash_slot(spec.key)) {
      fault = "names " + in_quotes(key) + ", which is in another slot than the lock's key " +
              in_quotes(spec.key) + "; give both one hash tag";
    }
  });
  return fault;
}

/// Checks a user's `commands`, and puts the library's `own` after them.
inline std::shared_ptr<const guarded_batch> checked_batch(const node_group& nodes,
                                                          const lock_spec& spec,
                                                          std::vector<command> commands,
                                                          std::vector<command> own = {}) {
  check_one_server(nodes, spec);
  check_limits(nodes, spec, commands);
  const std::size_t users = commands.size();
  guarded_batch batch{.commands = std::move(commands), .keys = {}, .own_commands = own.size()};
  std::ranges::move(own, std::back_inserter(batch.commands));
  for (std::size_t index = 0; index < batch.commands.size(); ++index) {
    const command& words = batch.commands[index];
    const std::string name = words.empty() ? "" : lower_case(words.front());
    if (const std::string fault = index < users ? fault_of(nodes, spec, name, words) : "";
        !fault.empty()) {
      nodes.raise(spec.key,
                  {errc::invalid_argument,
                   "command " + std::to_string(index + 1) +
                       (name.empty() ? " " : ", " + in_quotes(words.front()) + ", ") + fault});
    }
    batch.read_only = batch.read_only && only_reads(name);
    for_each_key(name, words, [&batch](const std::string& key) { batch.keys.push_back(key); });
  }
  std::ranges::sort(batch.keys);
  batch.keys.erase(std::ranges::unique(batch.keys).begin(), batch.keys.end());
  return std::make_shared<const guarded_batch>(std::move(batch));
}

}  // namespace redlatch::detail
