#pragma once

#include <string_view>

#include <redlatch/detail/store/kind.hpp>
#include <redlatch/detail/store/lease_set.hpp>

namespace redlatch::detail::kinds {

/// A lease set whose mode, `permits:<n>`, carries its size.
inline constexpr std::string_view semaphore_rules = R"lua(
local function size_of(mode)
  return tonumber(string.match(mode, '^permits:(%d+)$'))
end
local function objection(key, mode)
  local found = mode_of(key)
  if found == 'none' or found == mode then return nil end
  if size_of(found) and size_of(mode) then
    return 'MISMATCH the semaphore is in use with ' .. size_of(found) .. ' permits, not ' ..
      size_of(mode) .. '; give every process the same number'
  end
  return 'WRONGTYPE the key holds something other than a semaphore'
end
local function accepts(key, mode)
  return size_of(mode) and not objection(key, mode)
end
local function admits(key, mode)
  return redis.call('ZCOUNT', key, '(' .. decimal(now()), '+inf') < size_of(mode)
end
local function seated(key, token)
  return redis.call('ZSCORE', key, '#' .. token) ~= false
end
local function sit(key, token, mode, seat)
  local function free(number)
    local score = decimal(-number)
    local taken = redis.call('ZRANGEBYSCORE', key, score, score)[1]
    if not taken or taken == '#' .. token then return true end
    if holds(key, string.sub(taken, 2)) then return false end
    redis.call('ZREM', key, taken, string.sub(taken, 2))
    return true
  end
  if free(seat) then
    redis.call('ZADD', key, decimal(-seat), '#' .. token)
    return nil
  end
  -- This holder counts against the size and has no seat, so one is free.
  local size = size_of(mode)
  for _ = 2, size do
    seat = seat % size + 1
    if free(seat) then break end
  end
  return seat
end
)lua";

inline constexpr kind semaphore{.name = "semaphore",
                                .store = lease_set,
                                .rules = semaphore_rules,
                                .mode = "permits:",
                                .exclusive = false,
                                .seated = true};

}  // namespace redlatch::detail::kinds
