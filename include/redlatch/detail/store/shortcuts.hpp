#pragma once

#include <string_view>

// The cases in which nobody else wants the lock. Each goes at the very start of a script of
// operations.hpp, and returns before Lua has paid for defining any function. Where it does not
// apply, it changes nothing.

namespace redlatch::detail::kinds::shortcuts {

/// Takes keys of `token_rules` that are all absent.
inline constexpr std::string_view take_tokens = R"lua(
local call = redis.call
if call('EXISTS', unpack(KEYS)) == 0 then
  for index = 1, #KEYS do call('SET', KEYS[index], ARGV[1], 'PX', ARGV[3]) end
  return 0
end
)lua";

/// Releases keys of `token_rules` that the token holds, when they have no companions.
inline constexpr std::string_view release_tokens = R"lua(
local call = redis.call
if #ARGV == 1 and 3 * call('EXISTS', unpack(KEYS)) == #KEYS then
  local index = 1
  while KEYS[index] and redis.pcall('GET', KEYS[index]) == ARGV[1] do index = index + 3 end
  if not KEYS[index] then
    call('DEL', unpack(KEYS))
    return 0
  end
end
)lua";

/// Makes the first holder of a `lease_set`, if it needs no fence, seat or place in the queue.
inline constexpr std::string_view take_first_lease = R"lua(
local call = redis.call
if #KEYS == 3 and #ARGV == 4 and ARGV[4] == '0' and call('EXISTS', KEYS[1], KEYS[2]) == 0 then
  local time = call('TIME')
  local ends = string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[3])
  call('ZADD', KEYS[1], ends, ARGV[1], '-inf', 'redlatch:' .. ARGV[2])
  call('PEXPIREAT', KEYS[1], ends)
  return 0
end
)lua";

/// Releases the only holder of a `lease_set`, when nobody waits. Rank 0 is the set's mode.
inline constexpr std::string_view release_last_lease = R"lua(
local call = redis.call
if #KEYS == 3 and #ARGV == 1 then
  local holders = redis.pcall('ZRANGE', KEYS[1], '1', '2')
  if holders[1] == ARGV[1] and not holders[2] and call('EXISTS', KEYS[2], KEYS[3]) == 0 then
    call('DEL', KEYS[1])
    return 0
  end
end
)lua";

}  // namespace redlatch::detail::kinds::shortcuts
