#pragma once

#include <string>
#include <string_view>

#include <redlatch/detail/store/kind.hpp>
#include <redlatch/detail/store/sole_holder.hpp>

namespace redlatch::detail::kinds {

/// Redisson's `RLock`: a hash from `<UUID>:<thread>` to a hold count. Re-entry is counted in the
/// process, so ours stays 1.
inline constexpr std::string_view redisson_rules = R"lua(
local function objection(key)
  local found = redis.call('TYPE', key).ok
  if found ~= 'hash' and found ~= 'none' then
    return 'WRONGTYPE the key holds a ' .. found .. ', not a Redisson lock'
  end
end
local function accepts()
  return false
end
local function put(key, token, _, ms)
  redis.call('HSET', key, token, '1')
  redis.call('PEXPIRE', key, ms)
end
local function holds(key, token)
  return peek('HEXISTS', key, token) == 1
end
local function announce_release(key)
  -- A denied channel must not fail the release.
  local tagged = string.find(key, '{', 1, true) and key or '{' .. key .. '}'
  local channel = 'redisson_lock__channel:' .. tagged
  if not sharded or type(redis.pcall('SPUBLISH', channel, '0')) == 'table' then
    redis.pcall('PUBLISH', channel, '0')
  end
end
local function drop(key, token)
  if not holds(key, token) then return false end
  redis.call('DEL', key)
  announce_release(key)
  return true
end
)lua";

/// The channel of `announce_release`.
inline std::string redisson_channel(std::string_view key) {
  std::string channel = "redisson_lock__channel:";
  if (key.find('{') != std::string_view::npos) {
    return channel.append(key);
  }
  return channel.append("{").append(key).append("}");
}

inline constexpr kind redisson_mutex{.name = "redisson_mutex",
                                     .store = sole_holder,
                                     .rules = redisson_rules,
                                     .mode = "redisson",
                                     .reentrant = true,
                                     .token_suffix = ":1",
                                     .release_channel = &redisson_channel};

}  // namespace redlatch::detail::kinds
