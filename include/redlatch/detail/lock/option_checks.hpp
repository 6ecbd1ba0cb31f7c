#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/util/checks.hpp>
#include <redlatch/detail/util/utf8.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail {

/// The key of a name, if the name may be used.
inline std::string checked_key(std::string_view prefix, std::string_view name) {
  if (name.empty()) {
    reject("a lock's name must not be empty");
  }
  check_size("the lock name", name, max_name_size);
  std::string key(prefix.size() + name.size(), '\0');
  prefix.copy(key.data(), prefix.size());
  name.copy(key.data() + prefix.size(), name.size());
  if (key.find(companion_mark) != std::string::npos) {
    reject("the key " + in_quotes(key) + " holds " + in_quotes(companion_mark) +
           ", which is kept for the keys that go with a lock");
  }
  return key;
}

inline void check(const lock_options& options) {
  constexpr std::chrono::milliseconds one{1};
  check_duration("ttl", options.ttl, min_ttl);
  check_duration("max_hold", options.max_hold.value_or(one), one);
  check_duration("min_hold", options.min_hold, {});
  check_duration("retry.min_delay", options.retry.min_delay, one);
  check_duration("retry.max_delay", options.retry.max_delay, one);
  check_size("the group", options.group, 128);
  if (!is_utf8(options.group)) {
    reject("a group must be UTF-8, to serve as a label");
  }
}

inline void check(const client_options& options) {
  constexpr std::chrono::milliseconds one{1};
  check_duration("connect_timeout", options.connect_timeout, one);
  check_duration("io_timeout", options.io_timeout, one);
  check_duration("long_hold", options.long_hold.value_or(one), one);
  check_duration("longest_ttl", options.longest_ttl, {});
  check_duration("clock_offset", options.clock_offset, {});
  check_duration("fence_retention", options.fence_retention, one);
  // Any length will do, since waits saturate.
  if (options.outage_timeout.count() < 0) {
    reject("outage_timeout must not be negative");
  }
  if (options.min_replicas < 0) {
    reject("min_replicas must not be negative");
  }
  check_size("the key_prefix", options.key_prefix, max_name_size);
  check_size("the owner", options.owner, 256);  // lua/recognise.lua counts on this limit.
}

}  // namespace redlatch::detail
