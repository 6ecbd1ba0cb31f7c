--lua_file{R"lua(
-- Redisson's release message.

local function announce_release(key)
  local tagged = string.find(key, '{', 1, true) and key or '{' .. key .. '}'
  local channel = 'redisson_lock__channel:' .. tagged
  -- On Cluster, a Redisson client listens to one kind of message or the other, by its version and
  -- settings. A denied channel must not fail the release.
  if on_cluster then redis.pcall('SPUBLISH', channel, '0') end
  redis.pcall('PUBLISH', channel, '0')
end
--)lua"}
