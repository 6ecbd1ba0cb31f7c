#pragma once

#include <string_view>

#include <redlatch/detail/store/kind.hpp>
#include <redlatch/detail/store/lease_set.hpp>

namespace redlatch::detail::kinds {

/// A lease set of readers, or of one writer. Fairness between them is the queue's work.
inline constexpr std::string_view shared_rules = R"lua(
local function objection(key)
  local found = mode_of(key)
  if found ~= 'none' and found ~= 'read' and found ~= 'write' then
    return 'WRONGTYPE the key holds something other than a shared_mutex'
  end
end
local function accepts(key, mode)
  return (mode == 'read' or mode == 'write') and not objection(key)
end
local function admits(key, mode)
  local found = mode_of(key)
  return found == 'none' or (found == 'read' and mode == 'read')
end
local function replace(key, token, mode, ms)
  -- A full server refuses ZADD unless the script has written already.
  redis.call('ZREM', key, token)
  -- The key must not vanish in between: a migrating slot would refuse to make it again.
  redis.call('ZADD', key, '0', token)
  redis.call('ZREMRANGEBYSCORE', key, '-inf', '(0')
  redis.call('ZREMRANGEBYSCORE', key, '(0', '+inf')
  put(key, token, mode, ms)
end
)lua";

inline constexpr kind writer{
    .name = "shared_mutex", .store = lease_set, .rules = shared_rules, .mode = "write"};

// Reentrant, because a reader that queued behind a writer which waits for it would never wake.
inline constexpr kind reader{.name = "shared_mutex",
                             .store = lease_set,
                             .rules = shared_rules,
                             .mode = "read",
                             .exclusive = false,
                             .reentrant = true};

}  // namespace redlatch::detail::kinds
