#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <redlatch/detail/store/keys.hpp>

#include "sim/servers.hpp"

// Reads locks from a server's memory, by the format in docs/keys.md.

namespace redlatch::sim {

struct stored_holder {
  std::string_view token;
  /// When the server will stop counting it as a holder.
  instant until;
};

inline std::vector<stored_holder> holders_on(server& where, const std::string& key, instant now) {
  std::vector<stored_holder> found;
  const memory::stored_value* const value = where.data.keys.find(key, where.ms_at(now));
  if (value == nullptr) {
    return found;
  }
  const instant expires =
      value->expires_at ? where.clock.when(milliseconds{*value->expires_at + 1}) : far_future;
  if (const auto* const token = std::get_if<std::string>(&value->data)) {
    found.push_back({*token, expires});
  } else if (const auto* const fields = std::get_if<memory::hash_value>(&value->data)) {
    for (const auto& [field, count] : *fields) {
      found.push_back({field, expires});
    }
  } else {
    for (const auto& [score, member] : std::get<memory::sorted_set_value>(value->data)) {
      if (score > static_cast<double>(where.ms_at(now))) {
        found.push_back(
            {member,
             std::min(expires, where.clock.when(milliseconds{static_cast<std::int64_t>(score)}))});
      }
    }
  }
  return found;
}

/// Over Redlock: whether a semaphore's holder has a permit number that no other holder has there.
inline bool has_own_permit_number(server& where, const std::string& key, std::string_view token,
                                  instant now) {
  const auto& stored =
      std::get<memory::sorted_set_value>(where.data.keys.find(key, where.ms_at(now))->data);
  const auto number_of = [&stored](std::string_view holder) {
    const auto found = std::ranges::find(stored, '#' + std::string{holder},
                                         &memory::sorted_set_value::value_type::second);
    return found != stored.end() ? found->first : 0;
  };
  const double own = number_of(token);
  return own != 0 &&
         std::ranges::count_if(holders_on(where, key, now), [&](const stored_holder& each) {
           return number_of(each.token) == own;
         }) == 1;
}

/// The tokens in a lock's queue, from the first.
inline std::vector<std::string_view> waiters_on(server& where, const std::string& key,
                                                instant now) {
  std::vector<std::string_view> found;
  if (const auto* const queue =
          where.data.keys.find(detail::companion(key, "queue"), where.ms_at(now))) {
    for (const auto& [ticket, entry] : std::get<memory::sorted_set_value>(queue->data)) {
      found.push_back(std::string_view{entry}.substr(entry.rfind(' ') + 1));
    }
  }
  return found;
}

}  // namespace redlatch::sim
