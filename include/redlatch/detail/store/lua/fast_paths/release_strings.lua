--lua_file{R"lua(
-- release.lua for string keys that the token holds, with no queues.
if #ARGV == 1 and 3 * redis.call('EXISTS', unpack(KEYS)) == #KEYS then
  local token, index = ARGV[1], 1
  while KEYS[index] and redis.pcall('GET', KEYS[index]) == token do index = index + 3 end
  if not KEYS[index] then
    redis.call('DEL', unpack(KEYS))
    return 0
  end
end
--)lua"}
