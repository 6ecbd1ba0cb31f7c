--lua_file{R"lua(
-- Removes a token, as a holder and as a waiter, and hands each lock over to its next waiters.
-- KEYS: for each name: key, queue, waiters. While a slot migrates, one key alone.
-- Yes:  the token held every name.
local token = ARGV[1]
local keep_ms = ARGV[2] or '0' -- how long to leave the hold standing, for min_hold
local entry = ARGV[3] or ''
local hand_over = ARGV[4] ~= 'no_hand_over'

local function release_key(key)
  if keep_ms == '0' then return remove_holder(key, token) end
  if not holds(key, token) then return false end
  set_ttl(key, token, keep_ms)
  if on_hold_shortened then on_hold_shortened(key) end
  return true
end

local held_all = true
for index = 1, #KEYS, 3 do held_all = release_key(KEYS[index]) and held_all end
if not held_all then require_master(KEYS[1], token) end

for index = 1, #KEYS > 1 and #KEYS or 0, 3 do
  local key, queue, waiters = KEYS[index], KEYS[index + 1], KEYS[index + 2]
  if redis.call('EXISTS', queue, waiters) > 0 then
    if entry ~= '' then redis.call('ZREM', queue, entry) end
    -- If another kind has the key, the waiters are its own, and a grant would drop them.
    if hand_over and (held_all or not type_error(key)) then grant_to_waiters(key, queue, waiters) end
  end
end
return held_all and 0 or {}
--)lua"}
