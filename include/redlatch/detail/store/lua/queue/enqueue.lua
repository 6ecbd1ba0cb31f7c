--lua_file{R"lua(
-- Puts an entry in the queue, or leaves it there, and renews its client's record. A ticket of '0'
-- asks for a new one. Returns the ticket, and 1 if the entry was not there before.
local function enqueue(queue, waiters, entry, ticket, client, record)
  if ticket == '0' then ticket = redis.call('ZSCORE', queue, entry) end
  if not ticket then
    local last = tonumber(redis.call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2]) or 0
    ticket = decimal(math.max(now_in_microseconds(), last + 1))
  end
  local added = redis.call('ZADD', queue, ticket, entry)
  local new_client = write_record(queue, waiters, client, record)
  -- Under endless contention the queue never empties, so clients that left are cleared here.
  if new_client and redis.call('HLEN', waiters) > 2 * redis.call('ZCARD', queue) + 32 then
    for _, other in ipairs(redis.call('HKEYS', waiters)) do
      if not read_record(waiters, other) then redis.call('HDEL', waiters, other) end
    end
  end
  return tonumber(ticket), added
end
--)lua"}
