--lua_file{R"lua(
-- acquire.lua for a string key that is free, with no queue and no fence.
if #KEYS == 3 and #ARGV == 5 and redis.call('EXISTS', KEYS[1], KEYS[2], KEYS[3]) == 0 then
  local key, token, ttl = KEYS[1], ARGV[1], ARGV[3]
  redis.call('SET', key, token, 'PX', ttl)
  return 0
end
--)lua"}
