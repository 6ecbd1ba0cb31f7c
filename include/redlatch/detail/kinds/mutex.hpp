#pragma once

#include <string_view>

#include <redlatch/detail/kinds/kind.hpp>

namespace redlatch::detail::kinds {

/// A string that holds the one holder's token, as in most other languages' locks.
inline constexpr std::string_view token_store = R"lua(
local function objection(key)
  local found = redis.call('TYPE', key).ok
  if found ~= 'string' and found ~= 'none' then
    return 'WRONGTYPE the key holds a ' .. found .. ', not a mutex'
  end
end
local function accepts(_, mode)
  return mode == 'mutex'
end
local function admits(key)
  return redis.call('EXISTS', key) == 0
end
local function put(key, token, _, ms)
  redis.call('SET', key, token, 'PX', ms)
end
local function holds(key, token)
  return peek('GET', key) == token
end
local function left(key)
  return redis.call('PTTL', key)
end
local function expire(key, _, ms)
  redis.call('PEXPIRE', key, ms)
end
local function drop(key, token)
  return holds(key, token) and redis.call('DEL', key) == 1
end
)lua";

inline constexpr kind mutex{.name = "mutex", .store = token_store, .mode = "mutex", .plain = true};

inline constexpr kind recursive_mutex{.name = "recursive_mutex",
                                      .store = token_store,
                                      .mode = "mutex",
                                      .plain = true,
                                      .reentrant = true};

inline constexpr kind fair_mutex{
    .name = "fair_mutex", .store = token_store, .mode = "mutex", .strict_order = true};

inline constexpr kind multi_mutex{.name = "multi_mutex", .store = token_store, .mode = "mutex"};

}  // namespace redlatch::detail::kinds
