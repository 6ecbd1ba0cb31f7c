--lua_file{R"lua(
-- Finds out what the server lets a script do. The keys are made up, and expire.
-- 'commands': the names of the commands that are refused.
-- 'count':    how many of the keys are on this server.
-- Otherwise it is the command to publish with, and the answer is its reply.
local key, task, channel = KEYS[1], ARGV[1], ARGV[2]

if task == 'count' then return redis.call('EXISTS', unpack(KEYS)) end
if task ~= 'commands' then return redis.call(task, channel, 'check') end

-- The key is a string, so a command for another type changes nothing. Its WRONGTYPE shows that
-- it is allowed.
redis.call('SET', key, 'check', 'PX', 10000)
local refused = {}
for _, words in ipairs({
  {'TIME'}, {'GET', key}, {'EXISTS', key}, {'TYPE', key}, {'PTTL', key}, {'PEXPIRE', key, 10000},
  {'ZADD', key, 0, ''}, {'ZREM', key, ''}, {'ZRANGE', key, 0, 0}, {'ZRANGEBYSCORE', key, 0, 0},
  {'ZREMRANGEBYSCORE', key, 0, 0}, {'ZSCORE', key, ''}, {'ZRANK', key, ''},
  {'ZCOUNT', key, 0, 0}, {'HSET', key, '', ''}, {'HGET', key, ''}, {'HDEL', key, ''},
  {'HLEN', key}, {'HKEYS', key}, {'PEXPIREAT', key, 1}, {'DEL', key},
}) do
  local result = redis.pcall(unpack(words))
  if type(result) == 'table' and result.err and not string.find(result.err, 'WRONGTYPE', 1, true) then
    refused[#refused + 1] = words[1]
  end
end
return refused
--)lua"}
