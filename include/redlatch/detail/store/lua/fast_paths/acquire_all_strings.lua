--lua_file{R"lua(
-- acquire_all.lua for keys that are all absent.
if redis.call('EXISTS', unpack(KEYS)) == 0 then
  local token, ttl = ARGV[1], ARGV[3]
  for index = 1, #KEYS do redis.call('SET', KEYS[index], token, 'PX', ttl) end
  return 0
end
--)lua"}
