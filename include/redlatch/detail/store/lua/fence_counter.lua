--lua_file{R"lua(
-- Gives the token's fence: a new one or, with a `minimum` above 0, at least that. The counter is
-- `<fence> <token>`. It may expire `retention` ms after the fence's time, because the server's clock
-- alone then gives a larger one.
--
-- A holder that asks twice gets the same fence. A token that `acquires` never does: others may have
-- held the lock since its first request, and a restart may have lost their fences. A number that
-- two tokens have written is stored with no token, so that neither gets it again.
local function next_fence(counter, token, minimum, retention, acquires)
  local last, owner = string.match(redis.call('GET', counter) or '', '^(%d+) (.*)$')
  local fence = math.max(tonumber(last) or 0, minimum)
  if minimum == 0 and (acquires or owner ~= token) then
    fence = math.max(now_in_microseconds(), fence + 1)
  end
  local shared = fence == tonumber(last) and owner ~= token
  redis.call('SET', counter, decimal(fence) .. ' ' .. (shared and '' or token), 'PXAT',
    decimal(math.max(math.floor(fence / 1000), now()) + retention))
  return fence
end
--)lua"}
