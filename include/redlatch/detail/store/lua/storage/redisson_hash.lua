--lua_file{R"lua(
-- Redisson's RLock: a hash from `<UUID>:<thread>` to a hold count. We count re-entry in the
-- process, so our count stays 1.

local function type_error(key)
  local found = redis.call('TYPE', key).ok
  if found == 'hash' or found == 'none' then return nil end
  return 'WRONGTYPE the key holds a ' .. found .. ', not a Redisson lock'
end

-- Its waiters never queue, so every queue entry is of another kind.
local function is_same_kind()
  return false
end

local function holds(key, token)
  return call_unless_wrongtype('HEXISTS', key, token) == 1
end

local function add_holder(key, token, _, ms)
  redis.call('HSET', key, token, '1')
  redis.call('PEXPIRE', key, ms)
end

local function remove_holder(key, token)
  if not holds(key, token) then return false end
  redis.call('DEL', key)
  announce_release(key)
  return true
end

-- A Redisson client sleeps for the ttl that it last saw. If the key is to go sooner, the client
-- would oversleep, so the release message makes it look again.
on_hold_shortened = announce_release
--)lua"}
