--lua_file{R"lua(
-- The queue of waiters, which is the same for every kind.
--
-- `queue` is a sorted set of entries, `<mode> <grant ms> <client> <token>`, scored by ticket.
-- `waiters` is a hash from each client to `<alive until> <sent at> <verb> <channel>`. `sent at` is
-- the time, by the client's own clock, of its last request. A grant's message repeats it, which
-- gives the client a time that is certainly before the grant.

local function read_entry(entry)
  return string.match(entry, '^(%S+) (%d+) (%S+) (.*)$')
end

-- Gives nothing for a client that counts as dead.
local function read_record(waiters, client)
  local record = redis.call('HGET', waiters, client) or ''
  local alive_until, sent_at, verb, channel = string.match(record, '^(%d+) (%d+) (%u+) (.*)$')
  if alive_until and tonumber(alive_until) > now() then return sent_at, verb, channel end
end

-- Counts a client as alive for 2 s more, and keeps both keys for a little longer than that.
-- Returns whether it had no record.
local function write_record(queue, waiters, client, record)
  local added = redis.call('HSET', waiters, client, decimal(now() + 2000) .. ' ' .. record)
  redis.call('PEXPIRE', queue, '3000')
  redis.call('PEXPIRE', waiters, '3000')
  return added == 1
end

-- A message is only a hint, so a denied channel must not fail the script.
local function notify(verb, channel, text)
  if verb == 'PUBLISH' or verb == 'SPUBLISH' then redis.pcall(verb, channel, text) end
end
--)lua"}
