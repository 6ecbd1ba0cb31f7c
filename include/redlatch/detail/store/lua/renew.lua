--lua_file{R"lua(
-- Makes holds last longer, or only looks whether they stand.
-- KEYS: the locks
-- ARGV: for each: token, and ttl or 0 to look only
-- No:   the indexes, from 0, of the locks that their token does not hold
local missing = {}
for index, key in ipairs(KEYS) do
  local token, ttl = ARGV[2 * index - 1], ARGV[2 * index]
  local held = holds(key, token) and (not numbered_permits or numbered_permits.has(key, token))
  if held and ttl ~= '0' then prolong(key, token, ttl) else require_master(key, token) end
  if not held then missing[#missing + 1] = index - 1 end
end
return #missing == 0 and 0 or missing
--)lua"}
