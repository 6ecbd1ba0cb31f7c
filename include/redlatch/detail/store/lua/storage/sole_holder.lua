--lua_file{R"lua(
-- The part that the storages with one holder share. The holder's time is the key's own.

local function has_room(key)
  return redis.call('EXISTS', key) == 0
end

local function ttl_of(key)
  return redis.call('PTTL', key)
end

local function set_ttl(key, _, ms)
  redis.call('PEXPIRE', key, ms)
end
--)lua"}
