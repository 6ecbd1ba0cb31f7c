--lua_file{R"lua(
-- Removes a client's entries that are ahead of `place`, and whose tickets are at most `up_to`. A
-- failover can bring back those of waiters that have left. Their client is alive, so each would be
-- granted the lock. It looks far only `after_failover`, or if there is one near the head.
local function drop_abandoned_entries(queue, client, place, up_to, after_failover)
  local dropped = 0
  for _, most in ipairs(after_failover and {1000} or {16, 1000}) do
    if place == dropped then return end
    local last = decimal(math.min(place - dropped, most) - 1)
    for _, entry in ipairs(redis.call('ZRANGE', queue, '0', last)) do
      local _, _, owner = read_entry(entry)
      if owner == client and tonumber(redis.call('ZSCORE', queue, entry)) <= tonumber(up_to) then
        dropped = dropped + redis.call('ZREM', queue, entry)
      end
    end
    if dropped == 0 then return end
  end
end
--)lua"}
