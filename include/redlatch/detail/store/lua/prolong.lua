--lua_file{R"lua(
-- Makes a hold last at least `ms`. If it could shorten a hold, a late request would undo a later
-- one. It always writes, because WAIT passes at once on a connection that wrote nothing.
local function prolong(key, token, ms)
  local had = ttl_of(key, token)
  set_ttl(key, token, had > tonumber(ms) and decimal(had) or ms)
end
--)lua"}
