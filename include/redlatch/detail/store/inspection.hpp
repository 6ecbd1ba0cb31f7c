#pragma once

#include <string>
#include <string_view>

#include <redlatch/detail/store/operations.hpp>
#include <redlatch/detail/store/queue.hpp>
#include <redlatch/detail/store/redisson.hpp>

// The scripts that work on a key without knowing its kind beforehand.

namespace redlatch::detail::kinds {

/// `recognise` gives 'none', 'mutex', 'redisson', a lease set's mode, 'foreign' for any other
/// string, or 'other'. It reads only the start of a value, which may be anybody's and huge.
inline constexpr std::string_view recognise = R"lua(
local function recognise(key)
  local hex = '[0-9a-f]'
  local uuid = '^' .. hex:rep(8) .. '%-' .. hex:rep(4) .. '%-4' .. hex:rep(3) .. '%-[89ab]' ..
    hex:rep(3) .. '%-' .. hex:rep(12)
  local found = redis.call('TYPE', key).ok
  if found == 'none' then return 'none' end
  if found == 'string' then
    local start = redis.call('GETRANGE', key, '0', '293')
    return #start < 294 and string.find(start, uuid .. '@') and 'mutex' or 'foreign'
  end
  if found == 'zset' then
    local mark = redis.call('ZRANGEBYSCORE', key, '-inf', '-inf', 'LIMIT', '0', '1')[1] or ''
    return string.match(mark, '^redlatch:(read)$') or string.match(mark, '^redlatch:(write)$') or
      string.match(mark, '^redlatch:(permits:%d+)$') or 'other'
  end
  if found == 'hash' and redis.call('HLEN', key) == 1 then
    local field = redis.call('HKEYS', key)[1]
    if string.find(field, uuid .. ':%d+$') and string.find(redis.call('HGET', key, field), '^%d+$')
    then
      return 'redisson'
    end
  end
  return 'other'
end
)lua";

/// KEYS: lock, [queue, waiters]
/// Returns {what it is, ms until it expires, waiters, then for each holder: token, ms}
inline constexpr std::string_view inspect = R"lua(
local key = KEYS[1]
local found, left = recognise(key), redis.call('PTTL', key)
local result = {found, left, KEYS[2] and redis.call('ZCARD', KEYS[2]) or 0}
local function add(token, ms)
  result[#result + 1] = token
  result[#result + 1] = ms
end
if found == 'mutex' then
  add(redis.call('GET', key), left)
elseif found == 'foreign' then
  add('', left)
elseif found == 'redisson' then
  add(redis.call('HKEYS', key)[1], left)
elseif found ~= 'none' and found ~= 'other' then
  local live = redis.call('ZRANGEBYSCORE', key, '(' .. decimal(now()), '+inf', 'WITHSCORES',
    'LIMIT', '0', '1000')
  for index = 1, #live, 2 do add(live[index], live[index + 1] - now()) end
end
return result
)lua";

/// Deletes a lock and tells the first waiter to look.
/// KEYS: lock, [queue, waiters]
/// ARGV: 'any', or 'stuck' for only a known lock with no expiry
/// Yes:  it was deleted
inline constexpr std::string_view force = R"lua(
local key = KEYS[1]
local found, lasting = recognise(key), redis.call('PTTL', key) == -1
local known = found ~= 'other' and found ~= 'foreign'
if found == 'none' or (ARGV[1] == 'stuck' and not (known and lasting)) then
  require_master(key, '#redlatch:')
  return {}
end
if found == 'other' or (found == 'foreign' and lasting) then
  return {err = 'WRONGTYPE the key does not look like a lock, so it was left alone'}
end
local first = KEYS[2] and redis.call('ZRANGE', KEYS[2], '0', '0')[1]
if first then
  local _, _, client = read_entry(first)
  local _, verb, channel = read_waiter(KEYS[3], client or '')
  tell(verb, channel, 'look')
end
if found == 'redisson' then announce_release(key) end
redis.call('DEL', key)
return 0
)lua";

inline std::string inspect_source() { return join_text({basics, recognise, inspect}); }

inline std::string force_source(bool sharded) {
  return join_text({"local sharded = ", sharded ? "true" : "false", basics, recognise,
                    require_master, queue, redisson_rules, force});
}

}  // namespace redlatch::detail::kinds
