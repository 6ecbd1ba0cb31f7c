--lua_file{R"lua(
-- Takes every key or none.
-- KEYS: the locks
-- No:   {the index, from 0, of a busy one}
local token, mode, ttl = ARGV[1], ARGV[2], ARGV[3]
local ours = {[token] = true} -- and the placeholders, whose holds it takes over
for index = 4, #ARGV do ours[ARGV[index]] = true end

for index, key in ipairs(KEYS) do
  local problem = type_error(key, mode)
  if problem then return {err = problem .. ' (name ' .. index .. ' in byte order)'} end
  local holder = redis.call('GET', key)
  if holder and not ours[holder] then
    require_master(key, token)
    return {index - 1}
  end
end
for _, key in ipairs(KEYS) do
  if holds(key, token) then prolong(key, token, ttl) else add_holder(key, token, mode, ttl) end
end
return 0
--)lua"}
