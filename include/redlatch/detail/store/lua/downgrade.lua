--lua_file{R"lua(
-- Puts a reader in the place of the writer, and lets in the readers at the head of the queue.
local key, queue, waiters = KEYS[1], KEYS[2], KEYS[3]
local reader, mode, ttl, writer = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

if holds(key, reader) then
  prolong(key, reader, ttl)
  return 0
end
if not holds(key, writer) then
  require_master(key, reader)
  return {}
end

-- A full server refuses ZADD unless the script has written already.
redis.call('ZREM', key, reader)
-- If the key vanished in between, a migrating slot would refuse to make it again.
redis.call('ZADD', key, '0', reader)
redis.call('ZREMRANGEBYSCORE', key, '-inf', '(0')
redis.call('ZREMRANGEBYSCORE', key, '(0', '+inf')
add_holder(key, reader, mode, ttl)
if queue then grant_to_waiters(key, queue, waiters) end
return 0
--)lua"}
