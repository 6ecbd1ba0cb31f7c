#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/option_checks.hpp>
#include <redlatch/detail/quorum/node_group.hpp>

namespace redlatch::detail {

inline void set_keys(lock_spec& spec, std::string_view prefix,
                     std::span<const std::string_view> names) {
  if (names.size() == 1) {
    spec.key = checked_key(prefix, names.front());
    return;
  }
  if (names.empty() || names.size() > max_names) {
    reject("a multi_mutex needs from 1 to " + std::to_string(max_names) + " names, not " +
           std::to_string(names.size()));
  }
  std::vector<std::string> keys;
  keys.reserve(names.size());
  for (const std::string_view name : names) {
    keys.push_back(checked_key(prefix, name));
  }
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  spec.key = keys.front();
  if (keys.size() > 1) {
    spec.all_keys = std::make_unique<const std::vector<std::string>>(std::move(keys));
  }
}

/// Checks what a lock is made with against the limits and the client, and records it. It reads only
/// what never changes, and so needs no mutex.
inline std::shared_ptr<lock_spec> define_lock(const context& engine, const kind& of,
                                              std::span<const std::string_view> names,
                                              const lock_options& options, std::int64_t permits) {
  auto spec = std::make_shared<lock_spec>();
  set_keys(*spec, engine.options.key_prefix, names);
  check(options);
  if (of.seated && (permits < 1 || permits > max_permits)) {
    reject("a semaphore needs from 1 to " + std::to_string(max_permits) + " permits, not " +
           std::to_string(permits));
  }
  if (!engine.options.scripting && (!of.plain || options.fenced)) {
    engine.raise(spec->key, {errc::unsupported, std::string{of.plain ? "a fence" : of.name} +
                                                    " needs scripts, but scripting is false"});
  }
  if (of.strict_order && engine.is_quorum()) {
    engine.raise(spec->key, {errc::unsupported,
                             "Redlock's nodes agree on no one order of arrival; use mutex"});
  }
  spec->of = &of;
  spec->ttl = options.ttl;
  if (options.auto_renew) {
    spec->renewed_for = options.max_hold ? clock::duration{*options.max_hold} : forever;
  }
  spec->min_hold = options.min_hold;
  spec->retry = options.retry;
  spec->permits = static_cast<std::uint32_t>(permits);
  spec->fenced = options.fenced && of.exclusive;
  return spec;
}

}  // namespace redlatch::detail
