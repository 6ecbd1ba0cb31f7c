--lua_file{R"lua(
-- A sorted set of readers, or of one writer. Fairness between them is the queue's work.

local function type_error(key)
  local found = mode_of(key)
  if found == 'none' or found == 'read' or found == 'write' then return nil end
  return 'WRONGTYPE the key holds something other than a shared_mutex'
end

local function is_same_kind(key, mode)
  return (mode == 'read' or mode == 'write') and not type_error(key)
end

local function has_room(key, mode)
  local found = mode_of(key)
  return found == 'none' or (found == 'read' and mode == 'read')
end
--)lua"}
