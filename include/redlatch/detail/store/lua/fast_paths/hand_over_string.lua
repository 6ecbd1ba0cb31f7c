--lua_file{R"lua(
-- release.lua for one string key that the token holds, if the first waiter is alive, listens, and
-- wants a usual grant, which is 50 ms or more. queue/records.lua explains the formats.
if #KEYS == 3 and (#ARGV == 1 or ARGV[2] == '0' and ARGV[4] == 'hand_over') then
  local key, queue, waiters, token = KEYS[1], KEYS[2], KEYS[3], ARGV[1]
  local entry = redis.pcall('ZRANGE', queue, '0', '0')[1] or ''
  local ms, client, next_token = string.match(entry, '^mutex (%d+) (%S+) (.*)$')
  if ms and tonumber(ms) >= 50 and next_token ~= token and redis.pcall('GET', key) == token then
    local record, time = redis.call('HGET', waiters, client) or '', redis.call('TIME')
    local alive_until, sent_at, verb, channel = string.match(record, '^(%d+) (%d+) (S?PUBLISH) (.*)$')
    if verb and alive_until * 1000 > time[1] * 1000000 + time[2] then
      redis.call('ZREM', queue, entry, ARGV[3] or '')
      redis.call('SET', key, next_token, 'PX', ms)
      redis.pcall(verb, channel, sent_at .. ' ' .. next_token)
      return 0
    end
  end
end
--)lua"}
