--lua_file{R"lua(
-- release.lua for the only holder of a sorted set, with no queue. Rank 0 is the set's mode.
if #KEYS == 3 and #ARGV == 1 then
  local key, queue, waiters, token = KEYS[1], KEYS[2], KEYS[3], ARGV[1]
  local holders = redis.pcall('ZRANGE', key, '1', '2')
  if holders[1] == token and not holders[2] and redis.call('EXISTS', queue, waiters) == 0 then
    redis.call('DEL', key)
    return 0
  end
end
--)lua"}
