#pragma once

#include <string_view>

#include <redlatch/detail/store/kind.hpp>
#include <redlatch/detail/store/sole_holder.hpp>

namespace redlatch::detail::kinds {

/// A string that holds the one holder's token, as in most other languages' locks.
inline constexpr std::string_view token_rules = R"lua(
local function objection(key)
  local found = redis.call('TYPE', key).ok
  if found ~= 'string' and found ~= 'none' then
    return 'WRONGTYPE the key holds a ' .. found .. ', not a mutex'
  end
end
local function accepts(_, mode)
  return mode == 'mutex'
end
local function put(key, token, _, ms)
  redis.call('SET', key, token, 'PX', ms)
end
local function holds(key, token)
  return peek('GET', key) == token
end
local function drop(key, token)
  return holds(key, token) and redis.call('DEL', key) == 1
end
)lua";

inline constexpr kind mutex{
    .name = "mutex", .store = sole_holder, .rules = token_rules, .mode = "mutex", .plain = true};

inline constexpr kind recursive_mutex{.name = "recursive_mutex",
                                      .store = sole_holder,
                                      .rules = token_rules,
                                      .mode = "mutex",
                                      .plain = true,
                                      .reentrant = true};

inline constexpr kind fair_mutex{.name = "fair_mutex",
                                 .store = sole_holder,
                                 .rules = token_rules,
                                 .mode = "mutex",
                                 .strict_order = true};

inline constexpr kind multi_mutex{
    .name = "multi_mutex", .store = sole_holder, .rules = token_rules, .mode = "mutex"};

}  // namespace redlatch::detail::kinds
