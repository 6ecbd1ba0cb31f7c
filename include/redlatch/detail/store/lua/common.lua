--lua_file{R"lua(
-- Helpers for the scripts that use a storage.

-- Set by storage/numbered_permits.lua, which only a semaphore over Redlock includes.
local numbered_permits = false
-- Set by storage/redisson_hash.lua, whose waiters must be told when a key is to expire sooner.
local on_hold_shortened = false

-- Left to itself, Lua writes large numbers with an exponent.
local function decimal(number)
  return string.format('%d', number)
end

-- Runs a command, but gives nil for a key of another type.
local function call_unless_wrongtype(...)
  local result = redis.pcall(...)
  if type(result) ~= 'table' or not result.err then return result end
  if string.find(result.err, 'WRONGTYPE', 1, true) then return nil end
  return redis.call(...)
end

-- The server's time. It is read once, so it stands still during the script.
local started
local function now_in_microseconds()
  if not started then
    local time = redis.call('TIME')
    started = time[1] * 1000000 + time[2]
  end
  return started
end

local function now()
  return math.floor(now_in_microseconds() / 1000)
end

-- If a script writes nothing, it also runs on a demoted master, whose data is out of date. So a
-- script tries this write before it says no. It changes nothing, and fails on a replica.
local function require_master(key, token)
  call_unless_wrongtype('ZREM', key, token .. '?')
end
--)lua"}
