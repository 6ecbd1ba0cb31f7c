#pragma once

#include <string_view>

namespace redlatch::detail::kinds {

/// The common part of the stores with one holder, whose time is the key's own.
inline constexpr std::string_view sole_holder = R"lua(
local function admits(key)
  return redis.call('EXISTS', key) == 0
end
local function left(key)
  return redis.call('PTTL', key)
end
local function expire(key, _, ms)
  redis.call('PEXPIRE', key, ms)
end
)lua";

}  // namespace redlatch::detail::kinds
