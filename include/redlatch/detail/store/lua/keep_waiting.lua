--lua_file{R"lua(
-- Keeps a client's places in the queues of several locks, and looks whether it could have any.
-- KEYS: for each lock: key, queue, waiters
-- ARGV: the client; then for each lock, of its first waiter: token, mode, entry or '', record,
--       and '' or the ticket up to which the client's entries ahead of it are abandoned
-- Returns for each lock the ms until its key expires, or `must_ask`.
local client = ARGV[1]
local must_ask = -3

local function look(key, queue, waiters, token, mode, entry, record, abandoned_up_to)
  if type_error(key, mode) or has_room(key, mode) then return must_ask end
  if entry ~= '' then
    -- A grant removes the entry, so this also finds a grant whose message was lost.
    local place = redis.call('ZRANK', queue, entry)
    if not place then return must_ask end
    if abandoned_up_to ~= '' then drop_abandoned_entries(queue, client, place, abandoned_up_to) end
    write_record(queue, waiters, client, record)
  elseif holds(key, token) then
    return must_ask
  end
  return redis.call('PTTL', key)
end

local results = {}
for index = 1, #KEYS / 3 do
  local k, a = 3 * index - 2, 5 * index - 3
  results[index] = look(KEYS[k], KEYS[k + 1], KEYS[k + 2], unpack(ARGV, a, a + 4))
end
return results
--)lua"}
