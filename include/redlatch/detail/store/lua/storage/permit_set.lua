--lua_file{R"lua(
-- A sorted set of a semaphore's holders. Its mode, `permits:<n>`, carries its size.

local function size_of(mode)
  return tonumber(string.match(mode, '^permits:(%d+)$'))
end

-- With no mode, any size will do.
local function type_error(key, mode)
  local found = mode_of(key)
  if found == 'none' or found == mode or (size_of(found) and not mode) then return nil end
  if size_of(found) then
    return 'MISMATCH the semaphore is in use with ' .. size_of(found) .. ' permits, not ' ..
      size_of(mode) .. '; give every process the same number'
  end
  return 'WRONGTYPE the key holds something other than a semaphore'
end

local function is_same_kind(key, mode)
  return size_of(mode) and not type_error(key, mode)
end

local function has_room(key, mode)
  return redis.call('ZCOUNT', key, '(' .. decimal(now()), '+inf') < size_of(mode)
end
--)lua"}
