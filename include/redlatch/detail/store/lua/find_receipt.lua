--lua_file{R"lua(
-- Says what became of one sending of guarded commands, and cancels it if it has not run. It always
-- writes, because WAIT passes at once on a connection that wrote nothing.
-- KEYS: the receipt, perhaps after the lock's key
-- Yes:  `<state><replies>`, as in store/guarded_call.hpp
local receipt, number, cancelled_ms = KEYS[#KEYS], ARGV[1], ARGV[2]

local found, answer = string.match(redis.call('GET', receipt) or '0 ', '^(%d+) (.*)$')
if tonumber(found) < tonumber(number) then
  redis.call('SET', receipt, number .. ' -', 'PX', cancelled_ms)
  return '-'
end
redis.call('PEXPIRE', receipt, string.format('%d', math.max(redis.call('PTTL', receipt), 1)))
return found == number and answer or '?'
--)lua"}
