--lua_file{R"lua(
-- Removes a token, as a holder and as a waiter, and hands each lock over to its next waiters. The
-- first `count` of KEYS are, for each name: key, queue, waiters; or one key alone. `keep_ms` is how
-- long to leave the hold standing, for min_hold. Returns whether the token held every name.
local function release_locks(count, token, keep_ms, entry, hand_over)
  local function release(key)
    if keep_ms == '0' then return remove_holder(key, token) end
    if not holds(key, token) then return false end
    set_ttl(key, token, keep_ms)
    if on_hold_shortened then on_hold_shortened(key) end
    return true
  end

  local held_all = true
  for index = 1, count, 3 do held_all = release(KEYS[index]) and held_all end
  if not held_all then require_master(KEYS[1], token) end

  for index = 1, count > 1 and count or 0, 3 do
    local key, queue, waiters = KEYS[index], KEYS[index + 1], KEYS[index + 2]
    if redis.call('EXISTS', queue, waiters) > 0 then
      if entry ~= '' then redis.call('ZREM', queue, entry) end
      if hand_over then grant_to_waiters(key, queue, waiters) end
    end
  end
  return held_all
end
--)lua"}
