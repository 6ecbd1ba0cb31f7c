--lua_file{R"lua(
-- Describes a key of any kind.
-- Returns {what it holds, ms until it expires, waiters, then for each holder: token, ms}.
local key, queue = KEYS[1], KEYS[2]

local found, ttl = recognise(key), redis.call('PTTL', key)
local result = {found, ttl, queue and redis.call('ZCARD', queue) or 0}
local function add(token, ms)
  result[#result + 1] = token
  result[#result + 1] = ms
end

if found == 'mutex' then
  add(redis.call('GET', key), ttl)
elseif found == 'foreign' then
  add('', ttl)
elseif found == 'redisson' then
  add(redis.call('HKEYS', key)[1], ttl)
elseif found ~= 'none' and found ~= 'other' then
  local live = redis.call('ZRANGEBYSCORE', key, '(' .. decimal(now()), '+inf', 'WITHSCORES',
    'LIMIT', '0', '1000')
  for index = 1, #live, 2 do add(live[index], live[index + 1] - now()) end
end
return result
--)lua"}
