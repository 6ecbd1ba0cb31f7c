--lua_file{R"lua(
-- A string that holds the one holder's token, as in most other languages' locks.

local function type_error(key)
  local found = redis.call('TYPE', key).ok
  if found == 'string' or found == 'none' then return nil end
  return 'WRONGTYPE the key holds a ' .. found .. ', not a mutex'
end

local function is_same_kind(_, mode)
  return mode == 'mutex'
end

local function holds(key, token)
  return call_unless_wrongtype('GET', key) == token
end

local function add_holder(key, token, _, ms)
  redis.call('SET', key, token, 'PX', ms)
end

local function remove_holder(key, token)
  return holds(key, token) and redis.call('DEL', key) == 1
end
--)lua"}
