--lua_file{R"lua(
-- The part that the storages with many holders share: a sorted set of tokens, each scored with the
-- server time in ms at which it ends. The member `redlatch:<mode>`, scored -inf, says what they
-- are. The key expires with its last holder, so the lock is free exactly when the key is absent.

-- Gives 'none' for no key, and 'other' for a key that is no such set.
local function mode_of(key)
  local first = call_unless_wrongtype('ZRANGE', key, '0', '0')
  if first and not first[1] then return 'none' end
  return first and string.match(first[1], '^redlatch:(.*)$') or 'other'
end

-- It must follow every ZADD. If the server is stopped during a script, this can delete the key at
-- once, and a later ZADD would make it again with no expiry.
local function expire_with_last_holder(key)
  local last = tonumber(redis.call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2])
  if last and last > 0 then
    redis.call('PEXPIREAT', key, decimal(last))
  else
    redis.call('DEL', key)
  end
end

local function remove_ended_holders(key)
  for _, token in ipairs(redis.call('ZRANGEBYSCORE', key, '1', decimal(now()), 'LIMIT', 0, 100)) do
    redis.call('ZREM', key, token, '#' .. token)
  end
end

local function ttl_of(key, token)
  return (tonumber(call_unless_wrongtype('ZSCORE', key, token)) or 0) - now()
end

local function holds(key, token)
  return ttl_of(key, token) > 0
end

local function add_holder(key, token, mode, ms)
  redis.call('ZADD', key, '-inf', 'redlatch:' .. mode, decimal(now() + ms), token)
  remove_ended_holders(key)
  expire_with_last_holder(key)
end

local function set_ttl(key, token, ms)
  -- A full server refuses ZADD unless the script has tried a write already. That one changes
  -- nothing, because the holder must keep its place if the ZADD fails.
  require_master(key, token)
  redis.call('ZADD', key, decimal(now() + ms), token)
  expire_with_last_holder(key)
end

local function remove_holder(key, token)
  if (call_unless_wrongtype('ZREM', key, token, '#' .. token) or 0) == 0 then return false end
  expire_with_last_holder(key)
  return true
end
--)lua"}
