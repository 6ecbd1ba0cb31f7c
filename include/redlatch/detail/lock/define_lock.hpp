#pragma once

#include <algorithm>
#include <atomic>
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
    spec.all_keys = std::make_unique<const key_set>(key_set{std::move(keys)});
  }
}

/// Throws unless this client can have such a lock.
inline void check_supported(const node_group& nodes, const lock_spec& spec,
                            const lock_options& options) {
  const kind_traits& traits = spec.traits();
  if (!nodes.options.scripting && (!traits.uses_set_nx || options.fenced)) {
    nodes.raise(spec.key,
                {errc::unsupported, std::string{traits.uses_set_nx ? "a fence" : traits.name} +
                                        " needs scripts, but scripting is false"});
  }
  if (traits.strict_order && nodes.is_redlock()) {
    nodes.raise(spec.key,
                {errc::unsupported, "Redlock's nodes agree on no one order of arrival; use mutex"});
  }
  if (options.ttl - nodes.options.clock_offset < min_ttl) {
    reject("ttl is " + std::to_string(options.ttl.count()) + " ms, but must be at least " +
           std::to_string(min_ttl.count()) + " ms longer than clock_offset");
  }
}

inline bool uses_queue(const client_options& options, const kind_traits& traits) {
  // Other libraries share only the plain string key, so `hand_over` applies to that alone.
  const bool plain = traits.stored_as == storage::string_key && !traits.strict_order;
  return options.scripting && traits.stored_as != storage::redisson_hash &&
         (options.hand_over || !plain);
}

/// Checks what a lock is made with against the limits and the client, and records it. The caller
/// sets the `group`. Any thread may call it, without the engine's mutex.
inline std::shared_ptr<lock_spec> define_lock(const node_group& nodes, kind which,
                                              std::span<const std::string_view> names,
                                              const lock_options& options, std::int64_t permits) {
  static std::atomic<std::uint64_t> last_id = 0;
  auto spec = std::make_shared<lock_spec>();
  spec->id = last_id.fetch_add(1, std::memory_order_relaxed) + 1;
  spec->kind = which;
  set_keys(*spec, nodes.options.key_prefix, names);
  check(options);
  if (which == kind::semaphore && (permits < 1 || permits > max_permits)) {
    reject("a semaphore needs from 1 to " + std::to_string(max_permits) + " permits, not " +
           std::to_string(permits));
  }
  check_supported(nodes, *spec, options);
  const kind_traits& traits = spec->traits();
  spec->ttl = options.ttl;
  if (options.auto_renew) {
    spec->renewed_for = options.max_hold ? clock::duration{*options.max_hold} : forever;
  }
  spec->min_hold = options.min_hold;
  spec->outlast_outages = options.outlast_outages;
  spec->retry = retry_delays::of(options.retry);
  spec->permits = static_cast<std::uint32_t>(permits);
  spec->fenced = options.fenced && traits.exclusive;
  spec->reentrant = traits.reentrant && (options.reentrant || !traits.exclusive);
  spec->wait_for_release = options.wait_for_release;
  spec->uses_queue = uses_queue(nodes.options, traits);
  return spec;
}

}  // namespace redlatch::detail
