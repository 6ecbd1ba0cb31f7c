--lua_file{R"lua(
-- A grant below the least ttl, 50 ms, is for a client that has lately been stalled and may miss it.
local function is_brief(ms)
  return tonumber(ms) < 50
end

-- Nothing announces an expiry, so this makes other clients look, and see when the key will go. One
-- that asks for brief grants may be stalled too, so it goes on to the first that does not.
local function alert_next_clients(queue, waiters, granted_client)
  local alerted = {[granted_client] = true}
  for _, entry in ipairs(redis.call('ZRANGE', queue, '0', '31')) do
    local _, ms, client = read_entry(entry)
    local sent_at, verb, channel = read_record(waiters, client or '')
    if sent_at and not alerted[client] then
      alerted[client] = true
      notify(verb, channel, 'look')
      if not is_brief(ms) then return end
    end
  end
end

-- The hand-over. Makes the first waiters holders for as long as there is room, and drops the
-- entries of the dead. It tells each new holder but `asker`, whose own request this is. Returns
-- whether the queue is now known to be empty.
local function grant_to_waiters(key, queue, waiters, asker)
  while true do
    local entry = redis.call('ZRANGE', queue, '0', '0')[1]
    if not entry then
      redis.call('DEL', waiters)
      return true
    end
    local mode, ms, client, token = read_entry(entry)
    local sent_at, verb, channel
    -- If a waiter got in without the queue, a grant would cut its hold short.
    if mode and is_same_kind(key, mode) and not holds(key, token) then
      sent_at, verb, channel = read_record(waiters, client)
    end
    if sent_at and not has_room(key, mode) then return false end
    redis.call('ZREM', queue, entry)
    if sent_at then
      add_holder(key, token, mode, ms)
      if token ~= asker then
        notify(verb, channel, sent_at .. ' ' .. token)
        if is_brief(ms) then alert_next_clients(queue, waiters, client) end
      end
      if not has_room(key, mode) then return false end
    end
  end
end
--)lua"}
