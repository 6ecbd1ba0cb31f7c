--lua_file{R"lua(
-- A grant drops the dead only at the head of the queue, and a live waiter can stay there for ever.
-- So this drops all of their records and entries. To spread its cost, it does so only when the
-- number of records has reached 32, 64, 128 and so on.
local function drop_dead_clients(queue, waiters)
  local records = redis.call('HLEN', waiters)
  while records > 32 do records = records / 2 end
  if records < 32 then return end
  local alive = {}
  for _, client in ipairs(redis.call('HKEYS', waiters)) do
    alive[client] = read_record(waiters, client)
    if not alive[client] then redis.call('HDEL', waiters, client) end
  end
  for _, entry in ipairs(redis.call('ZRANGE', queue, '0', '-1')) do
    local _, _, client = read_entry(entry)
    if not alive[client] then redis.call('ZREM', queue, entry) end
  end
end

-- Puts an entry in the queue, or leaves it there, and renews its client's record. A ticket of '0'
-- asks for a new one. Returns the ticket, and 1 if the entry was not there before.
local function enqueue(queue, waiters, entry, ticket, client, record)
  if ticket == '0' then ticket = redis.call('ZSCORE', queue, entry) end
  if not ticket then
    local last = tonumber(redis.call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2]) or 0
    ticket = decimal(math.max(now_in_microseconds(), last + 1))
  end
  local added = redis.call('ZADD', queue, ticket, entry)
  if write_record(queue, waiters, client, record) then drop_dead_clients(queue, waiters) end
  return tonumber(ticket), added
end
--)lua"}
