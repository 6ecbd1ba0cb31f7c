--lua_file{R"lua(
-- Runs a holder's commands, and for a commit releases too. If it answers with an error, no command
-- has run. `release` is release.lua as a function of its KEYS and ARGV.
-- KEYS: for each name: key, queue, waiters; the receipt; the keys of the commands; on
--       Cluster, one that never exists
-- ARGV: the six below; for a commit, those of release.lua; then for each command: how many words
--       it has, and its words
-- Yes:  `<state><replies>`, as in store/guarded_call.hpp
-- No:   the hold is gone, or a later sending has been here
local token, names, number = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local receipt_ms = ARGV[4] -- '0' if the commands only read
local count = ARGV[5] -- of the commands
local release_words = tonumber(ARGV[6]) -- 0 if this is no commit
local receipt = KEYS[3 * names + 1]

local last = tonumber(string.match(redis.call('GET', receipt) or '', '^%d+')) or 0
local allowed = last < tonumber(number)
for index = 1, 3 * names, 3 do allowed = allowed and holds(KEYS[index], token) end
if not allowed then
  require_master(KEYS[1], token)
  return {}
end

-- If the server refuses writes, it refuses this first one, and so all of the commands.
if receipt_ms == '0' then
  prolong(KEYS[1], token, '1')
else
  redis.call('SET', receipt, number .. ' ?', 'PX', receipt_ms)
end

-- Lua rounds integers from 2^53 on, so such a counter is read again, as text.
local function exact(result, name, key, field)
  if type(result) ~= 'number' or math.abs(result) < 2 ^ 53 then return result end
  local digits
  name = string.lower(name)
  if name == 'hincrby' then
    digits = redis.pcall('HGET', key, field)
  elseif string.find(name, '^incr') or string.find(name, '^decr') then
    digits = redis.pcall('GET', key)
  end
  return type(digits) == 'string' and {digits = digits} or result
end

local function run_commands()
  local replies, at = {'*' .. count .. ' '}, 7 + release_words
  while ARGV[at] do
    local first = at + 1
    at = first + ARGV[at]
    local result = redis.pcall(unpack(ARGV, first, at - 1))
    replies[#replies + 1] = encode_reply(exact(result, ARGV[first], ARGV[first + 1], ARGV[first + 2]))
  end
  return table.concat(replies)
end

local finished, replies = pcall(run_commands)
if not finished then return '?' end
local released = release_words == 0 or
  pcall(release, {unpack(KEYS, 1, 3 * names)}, {unpack(ARGV, 7, 6 + release_words)})
local answer = (released and '+' or '!') .. replies
if receipt_ms ~= '0' then redis.pcall('SET', receipt, number .. ' ' .. answer, 'PX', receipt_ms) end
return answer
--)lua"}
