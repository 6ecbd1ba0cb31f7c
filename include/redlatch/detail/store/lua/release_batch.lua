--lua_file{R"lua(
-- Releases many string keys that nobody waits for, each by its own token.
-- KEYS: each lock's key, then each lock's queue
-- ARGV: each lock's token
-- No:   the indexes, from 0, of the locks that it left for release.lua
-- The loop below runs for each key, and Lua reads a local faster than a global.
local call, try, tokens, keys = redis.call, redis.pcall, ARGV, KEYS
local count = #tokens
local nobody_waits = call('EXISTS', unpack(keys, count + 1)) == 0

-- One MGET is cheaper than a GET for each key, but an ACL need not allow it.
local asked, allowed = pcall(redis.acl_check_cmd, 'MGET', keys[1])
local values = asked and allowed and call('MGET', unpack(keys, 1, count)) or {}

-- The keys to delete are stored in `values`, over entries that have been read.
local freed, left = 0, {}
for index = 1, count do
  local is_ours = (values[index] or try('GET', keys[index])) == tokens[index]
  if is_ours and (nobody_waits or call('EXISTS', keys[count + index]) == 0) then
    freed = freed + 1
    values[freed] = keys[index]
  else
    left[#left + 1] = index - 1
  end
end
if freed > 0 then call('DEL', unpack(values, 1, freed)) end
return left[1] and left or 0
--)lua"}
