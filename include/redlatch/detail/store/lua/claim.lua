--lua_file{R"lua(
-- The first request of `once`. It reads a key's record and, if the work is still to do and nobody
-- holds or wants the lock, takes that and counts an attempt.
-- Returns {result, fingerprint, the attempts before this one, 1 if the token holds the lock}.
local key, queue, waiters, record = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local token, ttl, fingerprint, record_ms = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local replicated = ARGV[5] == 'replicated'
local earlier = ARGV[6] -- only if a request of this caller got no answer: its token

local result, known = redis.call('HGET', record, 'result'), redis.call('HGET', record, 'fingerprint')
if result then
  -- If no replica has the result yet, a failover would undo it. WAIT waits only after a write,
  -- so this makes one.
  if replicated then
    redis.call('PEXPIRE', record, string.format('%d', math.max(redis.call('PTTL', record), 1)))
  end
  return {result, known, false, 0}
end

local attempts = tonumber(redis.call('HGET', record, 'attempt')) or 0
if earlier and redis.pcall('GET', key) == earlier then
  redis.call('SET', key, token, 'PX', ttl)
  return {false, known, tostring(math.max(attempts - 1, 0)), 1}
end
if (known and fingerprint ~= '' and known ~= fingerprint) or
    redis.call('EXISTS', key, queue, waiters) > 0 then
  return {false, known, false, 0}
end

redis.call('HSET', record, 'attempt', tostring(attempts + 1))
if fingerprint ~= '' then redis.call('HSET', record, 'fingerprint', fingerprint) end
redis.call('PEXPIRE', record, record_ms)
redis.call('SET', key, token, 'PX', ttl)
return {false, known, tostring(attempts), 1}
--)lua"}
