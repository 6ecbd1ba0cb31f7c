--lua_file{R"lua(
-- Takes the lock, or a place in its queue. While a slot migrates it is given the first key alone.
-- Yes: the fence, or 0.
-- No:  {ms until the key expires, ticket, place, 1 if newly queued, a permit number to try or 0}
local key, queue, waiters = KEYS[1], KEYS[2], KEYS[3]
local fence_counter = KEYS[4] -- only if a fence is wanted
local token, mode, ttl = ARGV[1], ARGV[2], ARGV[3]
local permit_number, fence_retention = tonumber(ARGV[4]), ARGV[5]
-- Only from a caller that will wait:
local entry, old_ticket, client, record = queue and ARGV[6], ARGV[7], ARGV[8], ARGV[9]
local enqueue_only, abandoned_up_to = ARGV[10] == 'enqueue_only', ARGV[11]
local after_failover = ARGV[12] == 'after_failover'

local ticket = 0
local function refuse(place, newly_queued)
  return {redis.call('PTTL', key), ticket, place, newly_queued, 0}
end

local problem = type_error(key, mode)
if problem then return {err = problem} end

if entry and not holds(key, token) then
  local newly_queued
  ticket, newly_queued = enqueue(queue, waiters, entry, old_ticket, client, record)
  if abandoned_up_to ~= '' then
    local ahead = redis.call('ZRANK', queue, entry)
    drop_abandoned_entries(queue, client, ahead, abandoned_up_to, after_failover)
  end
  if not enqueue_only then grant_to_waiters(key, queue, waiters, token) end
  local place = redis.call('ZRANK', queue, entry)
  if place then return refuse(place, newly_queued) end
end

if holds(key, token) then
  prolong(key, token, ttl)
else
  if enqueue_only then return refuse(0, 0) end
  if queue and not grant_to_waiters(key, queue, waiters) then return refuse(0, 0) end
  -- If the key was absent, a waiter with other settings may have just been granted it.
  problem = type_error(key, mode)
  if problem then return {err = problem} end
  if not has_room(key, mode) then return refuse(0, 0) end
  add_holder(key, token, mode, ttl)
end

if numbered_permits then
  local other_number = numbered_permits.claim(key, token, mode, permit_number)
  if other_number then return {0, ticket, 0, 0, other_number} end
end
return fence_counter and next_fence(fence_counter, token, 0, fence_retention, true) or 0
--)lua"}
