--lua_file{R"lua(
-- acquire.lua for the first holder of a sorted set, with no queue, fence or permit number.
if #KEYS == 3 and #ARGV == 5 and ARGV[4] == '0' and
    redis.call('EXISTS', KEYS[1], KEYS[2], KEYS[3]) == 0 then
  local key, token, mode, ttl = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
  local time = redis.call('TIME')
  local ends = string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000) + ttl)
  redis.call('ZADD', key, ends, token, '-inf', 'redlatch:' .. mode)
  redis.call('PEXPIREAT', key, ends)
  return 0
end
--)lua"}
