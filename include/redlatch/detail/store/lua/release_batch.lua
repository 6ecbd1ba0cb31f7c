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

local freed, left = {}, {}
for index, token in ipairs(ARGV) do
  local key, queue, waiters = KEYS[3 * index - 2], KEYS[3 * index - 1], KEYS[3 * index]
  if try('GET', key) == token and (nobody_waits or call('EXISTS', queue, waiters) == 0) then
    freed[#freed + 1] = key
  else
    left[#left + 1] = index - 1
  end
end
if freed[1] then call('DEL', unpack(freed)) end
return left[1] and left or 0
--)lua"}
