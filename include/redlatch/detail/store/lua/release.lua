--lua_file{R"lua(
-- Releases a hold, or leaves a queue.
-- KEYS: for each name: key, queue, waiters. While a slot migrates, one key alone.
-- Yes:  the token held every name.
local token = ARGV[1]
local keep_ms = ARGV[2] or '0'
local entry = ARGV[3] or ''
local hand_over = ARGV[4] ~= 'no_hand_over'

return release_locks(#KEYS, token, keep_ms, entry, hand_over) and 0 or {}
--)lua"}
