--lua_file{R"lua(
-- Releases many string keys that nobody waits for, each by its own token.
-- KEYS: for each lock: key, queue, waiters
-- ARGV: for each lock: token
-- No:   the indexes, from 0, of the locks that it left for release.lua
local call, try = redis.call, redis.pcall
-- If only the locks themselves exist, one command has looked at all the queues.
local companions = {}
for index = 1, #ARGV do
  companions[2 * index - 1], companions[2 * index] = KEYS[3 * index - 1], KEYS[3 * index]
end
local nobody_waits = call('EXISTS', unpack(companions)) == 0

-- One MGET is cheaper than a GET for each key, but older ACL lines do not allow it.
local locks, values = {}, nil
for index = 1, #ARGV do locks[index] = KEYS[3 * index - 2] end
local asked, allowed = pcall(redis.acl_check_cmd, 'MGET', locks[1])
if asked and allowed then values = call('MGET', unpack(locks)) end

local freed, left = {}, {}
for index = 1, #ARGV do
  local key = locks[index]
  local is_ours = (values and values[index] or try('GET', key)) == ARGV[index]
  if is_ours and (nobody_waits or call('EXISTS', KEYS[3 * index - 1], KEYS[3 * index]) == 0) then
    freed[#freed + 1] = key
  else
    left[#left + 1] = index - 1
  end
end
if freed[1] then call('DEL', unpack(freed)) end
return left[1] and left or 0
--)lua"}
