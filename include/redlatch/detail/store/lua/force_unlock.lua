--lua_file{R"lua(
-- Deletes a lock of any kind, and tells the first waiter to look.
-- Yes: it was deleted.
local key, queue, waiters = KEYS[1], KEYS[2], KEYS[3]
local only_if_stuck = ARGV[1] == 'stuck' -- a known lock with no expiry

local found, never_expires = recognise(key), redis.call('PTTL', key) == -1
local known = found ~= 'other' and found ~= 'foreign'
if found == 'none' or (only_if_stuck and not (known and never_expires)) then
  require_master(key, '#redlatch:')
  return {}
end
if found == 'other' or (found == 'foreign' and never_expires) then
  return {err = 'WRONGTYPE the key does not look like a lock, so it was left alone'}
end

local first = queue and redis.call('ZRANGE', queue, '0', '0')[1]
if first then
  local _, _, client = read_entry(first)
  local _, verb, channel = read_record(waiters, client or '')
  notify(verb, channel, 'look')
end
if found == 'redisson' then announce_release(key) end
redis.call('DEL', key)
return 0
--)lua"}
