--lua_file{R"lua(
-- Says what a key holds: 'none', 'mutex', 'redisson', a sorted set's mode, 'foreign' for any other
-- string, or 'other'. It reads only the start of a value, which may be anybody's and huge.
local function recognise(key)
  local hex = '[0-9a-f]'
  local uuid = '^' .. hex:rep(8) .. '%-' .. hex:rep(4) .. '%-4' .. hex:rep(3) .. '%-[89ab]' ..
    hex:rep(3) .. '%-' .. hex:rep(12)
  local found = redis.call('TYPE', key).ok
  if found == 'none' then return 'none' end
  if found == 'string' then
    -- The longest token has 293 bytes: a UUID, '@', and the longest owner of option_checks.hpp.
    local start = redis.call('GETRANGE', key, '0', '293')
    return #start < 294 and string.find(start, uuid .. '@') and 'mutex' or 'foreign'
  end
  if found == 'zset' then
    -- By rank, because Kvrocks refuses a range of scores from -inf to -inf.
    local first = redis.call('ZRANGE', key, '0', '0', 'WITHSCORES')
    local mark = first[2] == '-inf' and first[1] or ''
    return string.match(mark, '^redlatch:(read)$') or string.match(mark, '^redlatch:(write)$') or
      string.match(mark, '^redlatch:(permits:%d+)$') or 'other'
  end
  if found == 'hash' and redis.call('HLEN', key) == 1 then
    local field = redis.call('HKEYS', key)[1]
    local count = redis.call('HGET', key, field)
    if string.find(field, uuid .. ':%d+$') and string.find(count, '^%d+$') then return 'redisson' end
  end
  return 'other'
end
--)lua"}
