#pragma once

#include <string_view>

namespace redlatch::detail::kinds {

/// The common part of the stores with many holders: a sorted set of tokens, each scored with the
/// server time in ms at which it ends. The member `redlatch:<mode>`, scored -inf, says what they
/// are. The key expires with its last holder, so the lock is free exactly when the key is absent.
/// Over Redlock, the member `#<token>` is scored with minus that holder's seat.
inline constexpr std::string_view lease_set = R"lua(
local function mode_of(key)
  local first = peek('ZRANGE', key, '0', '0')
  if first and not first[1] then return 'none' end
  return first and string.match(first[1], '^redlatch:(.*)$') or 'other'
end
local function follow_last_holder(key)
  local last = tonumber(redis.call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2])
  if last and last > 0 then
    redis.call('PEXPIREAT', key, decimal(last))
  else
    redis.call('DEL', key)
  end
end
local function clear_ended(key)
  for _, token in ipairs(redis.call('ZRANGEBYSCORE', key, '1', decimal(now()), 'LIMIT', 0, 100)) do
    redis.call('ZREM', key, token, '#' .. token)
  end
end
local function put(key, token, mode, ms, absent)
  local ends = decimal(now() + ms)
  redis.call('ZADD', key, '-inf', 'redlatch:' .. mode, ends, token)
  if absent then
    redis.call('PEXPIREAT', key, ends)
  else
    clear_ended(key)
    follow_last_holder(key)
  end
end
local function left(key, token)
  return (tonumber(peek('ZSCORE', key, token)) or 0) - now()
end
local function holds(key, token)
  return left(key, token) > 0
end
local function expire(key, token, ms)
  -- A full server refuses ZADD unless the script has written already.
  redis.call('ZREM', key, token)
  redis.call('ZADD', key, decimal(now() + ms), token)
  follow_last_holder(key)
end
local function drop(key, token)
  if (peek('ZREM', key, token, '#' .. token) or 0) == 0 then return false end
  follow_last_holder(key)
  return true
end
)lua";

}  // namespace redlatch::detail::kinds
