--lua_file{R"lua(
-- Makes the record of a running key of `once` last at least ARGV[1] ms. This request may arrive
-- after the next runner has begun, so it shortens no record and leaves a result alone.
-- KEYS: the lock's key, except on a Cluster; the record
-- Yes:  0
local record, ms = KEYS[#KEYS], ARGV[1]
if not redis.call('HGET', record, 'result') and redis.call('PTTL', record) < tonumber(ms) then
  redis.call('PEXPIRE', record, ms)
end
return 0
--)lua"}
