#pragma once

#include <chrono>
#include <string_view>

namespace redlatch::detail::kinds {

// Waiters that died cost the living at most 4.5 s, however many they are: each is
// believed for 2 s after its last look, the last of them keeps a grant for `grant_time`,
// and a live waiter looks within `look_period`.
inline constexpr std::chrono::milliseconds grant_time{2000};
inline constexpr std::chrono::milliseconds look_period{500};

/// The line of waiters, which is the same for every kind.
///
/// `queue` is a sorted set of entries, `<mode> <grant ms> <client> <token>`, scored by ticket.
/// `waiters` is a hash from each client to `<believed until> <stamp> <verb> <channel>`. The stamp
/// is the client's own time of sending its last look. A grant is announced with it, which tells the
/// client a time that is certainly before the grant.
inline constexpr std::string_view queue = R"lua(
local function read_waiter(waiters, client)
  local record = redis.call('HGET', waiters, client) or ''
  local ends, stamp, verb, channel = string.match(record, '^(%d+) (%d+) (%u+) (.*)$')
  if ends and tonumber(ends) > now() then return stamp, verb, channel end
end
local function tell(verb, channel, text)
  -- A message is a hint, so a denied channel must not fail the script.
  if verb == 'PUBLISH' or verb == 'SPUBLISH' then redis.pcall(verb, channel, text) end
end
local function read_entry(entry)
  return string.match(entry, '^(%S+) (%d+) (%S+) (.*)$')
end
)lua";

/// `serve` grants the lock to the waiters at the head for as long as it admits them, and skips the
/// dead. It tells each but `asker`, and returns whether the queue is now known to be empty.
inline constexpr std::string_view queue_serve = R"lua(
local function serve(key, queue, waiters, asker)
  while true do
    local entry = redis.call('ZRANGE', queue, '0', '0')[1]
    if not entry then
      redis.call('DEL', waiters)
      return true
    end
    local mode, ms, client, token = read_entry(entry)
    local stamp, verb, channel
    -- A waiter may have got in without the queue. A grant would then cut its hold short.
    if mode and accepts(key, mode) and not holds(key, token) then
      stamp, verb, channel = read_waiter(waiters, client)
    end
    if stamp and not admits(key, mode) then return false end
    redis.call('ZREM', queue, entry)
    if stamp then
      put(key, token, mode, ms)
      if token ~= asker then tell(verb, channel, stamp .. ' ' .. token) end
      if not admits(key, mode) then return false end
    end
  end
end
)lua";

/// `join` puts an entry in the queue, or leaves it there, and renews its client's record. A ticket
/// of '0' asks for a new one. Returns the ticket, and 1 if the entry was not there before.
inline constexpr std::string_view queue_join = R"lua(
local function join(queue, waiters, entry, ticket, client, record)
  if ticket == '0' then ticket = redis.call('ZSCORE', queue, entry) end
  if not ticket then
    local last = tonumber(redis.call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2]) or 0
    ticket = decimal(math.max(microseconds(), last + 1))
  end
  local added = redis.call('ZADD', queue, ticket, entry)
  local stranger = redis.call('HSET', waiters, client, decimal(now() + 2000) .. ' ' .. record) == 1
  -- Under endless contention the queue never empties, so clients that left are cleared here.
  if stranger and redis.call('HLEN', waiters) > 2 * redis.call('ZCARD', queue) + 32 then
    for _, other in ipairs(redis.call('HKEYS', waiters)) do
      if not read_waiter(waiters, other) then redis.call('HDEL', waiters, other) end
    end
  end
  redis.call('PEXPIRE', queue, '3000')
  redis.call('PEXPIRE', waiters, '3000')
  return tonumber(ticket), added
end
)lua";

}  // namespace redlatch::detail::kinds
