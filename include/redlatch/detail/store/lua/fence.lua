--lua_file{R"lua(
-- Gives a holder its fence.
-- Yes: the fence.
local key, counter = KEYS[1], KEYS[2]
local token, minimum, retention = ARGV[1], tonumber(ARGV[2]), ARGV[3]

if holds(key, token) then return next_fence(counter, token, minimum, retention) end
require_master(key, token)
return {}
--)lua"}
