--lua_file{R"lua(
-- Over Redlock, counts on separate nodes would not add up. So each holder of a semaphore must win
-- one permit number, from 1 to the size, on a majority. The member `#<token>` is scored with minus
-- that number.

numbered_permits = {}

function numbered_permits.has(key, token)
  return redis.call('ZSCORE', key, '#' .. token) ~= false
end

-- The lowest unclaimed number from `low` to `high`, or nil. Found by halving the range.
local function first_unclaimed(key, low, high)
  local function all_claimed(from, to)
    return redis.call('ZCOUNT', key, decimal(-to), decimal(-from)) > to - from
  end
  if all_claimed(low, high) then return nil end
  while low < high do
    local middle = math.floor((low + high) / 2)
    if all_claimed(low, middle) then low = middle + 1 else high = middle end
  end
  return low
end

-- Gives a holder that number and returns nil, or returns another number to try.
function numbered_permits.claim(key, token, mode, number)
  local score = decimal(-number)
  local claimant = redis.call('ZRANGEBYSCORE', key, score, score)[1]
  if claimant and claimant ~= '#' .. token then
    local other = string.sub(claimant, 2)
    if holds(key, other) then
      local size = size_of(mode)
      return first_unclaimed(key, number, size) or first_unclaimed(key, 1, number) or
        number % size + 1
    end
    redis.call('ZREM', key, claimant, other)
  end
  redis.call('ZADD', key, score, '#' .. token)
  expire_with_last_holder(key)
  return nil
end
--)lua"}
