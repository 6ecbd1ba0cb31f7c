#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include <redlatch/detail/store/kind.hpp>
#include <redlatch/detail/store/lease_set.hpp>
#include <redlatch/detail/store/mutex.hpp>
#include <redlatch/detail/store/queue.hpp>
#include <redlatch/detail/store/shortcuts.hpp>

// The scripts that every kind shares. Each is idempotent per token, and each answers yes with an
// integer and no with an array. While a slot migrates, a script can reach only one key, so those
// that take a queue also run without it.

namespace redlatch::detail::kinds {

enum class operation { acquire, release, renew, fence, convert, take_all };

/// What every script starts with. `seating` and `sharded` are defined before it.
inline constexpr std::string_view basics = R"lua(
local function decimal(number)
  -- Left to itself, Lua writes large numbers with an exponent.
  return string.format('%d', number)
end
local function peek(...)
  -- Runs a command, but gives nil for a key of another type.
  local result = redis.pcall(...)
  if type(result) ~= 'table' or not result.err then return result end
  if not string.find(result.err, 'WRONGTYPE', 1, true) then return redis.call(...) end
  return nil
end
local started
local function microseconds()
  if not started then
    local time = redis.call('TIME')
    started = time[1] * 1000000 + time[2]
  end
  return started
end
local function now()
  return math.floor(microseconds() / 1000)
end
)lua";

/// `prolong` never shortens, since a late request must not undo a later one. It always writes,
/// since `WAIT` passes at once on a connection that wrote nothing.
inline constexpr std::string_view prolong = R"lua(
local function prolong(key, token, ms)
  local had = left(key, token)
  expire(key, token, had > tonumber(ms) and decimal(had) or ms)
end
)lua";

/// A script that writes nothing also runs on a demoted master, whose word is worthless. This write
/// changes nothing, and fails there.
inline constexpr std::string_view require_master = R"lua(
local function require_master(key, token)
  peek('ZREM', key, token .. '?')
end
)lua";

/// `mint` gives the token's fence: a new one, or with a `floor` above 0, at least that. The counter
/// is `<fence> <token>`. It may go once the server's clock is an hour past it, as the clock alone
/// then gives a larger one.
inline constexpr std::string_view mint = R"lua(
local function mint(counter, token, floor)
  local last, owner = string.match(redis.call('GET', counter) or '', '^(%d+) (.*)$')
  local fence = math.max(tonumber(last) or 0, floor)
  if floor == 0 and owner ~= token then fence = math.max(microseconds(), fence + 1) end
  redis.call('SET', counter, decimal(fence) .. ' ' .. token, 'PXAT',
    decimal(math.floor(fence / 1000) + 3600000))
  return fence
end
)lua";

/// KEYS: lock, [queue, waiters, [fence counter]]
/// ARGV: token, mode, ttl, seat or 0, and for a waiter: entry, ticket, client, record, and 'take',
///       or 'stand' to queue without taking
/// Yes:  the fence, or 0
/// No:   {ms until the key expires, ticket, place, 1 if newly queued, a free seat or 0}
inline constexpr std::string_view acquire_start = R"lua(
local key, token, mode, ms = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local taking = ARGV[9] ~= 'stand'
local ticket, added = 0, 0
if taking and redis.call('EXISTS', key, KEYS[2] or key) == 0 then
  put(key, token, mode, ms, true)
else
)lua";

inline constexpr std::string_view acquire_contended = R"lua(
  local problem = objection(key, mode)
  if problem then return {err = problem} end
  local queue, waiters = KEYS[2], KEYS[3]
  local entry = queue and ARGV[5]
  local held = holds(key, token)
  if entry and not held then
    ticket, added = join(queue, waiters, entry, ARGV[6], ARGV[7], ARGV[8])
    if taking then serve(key, queue, waiters, token) end
    local place = redis.call('ZRANK', queue, entry)
    if place then return {redis.call('PTTL', key), ticket, place, added, 0} end
    held = holds(key, token)
  end
  if held then
    prolong(key, token, ms)
  elseif taking and (not queue or serve(key, queue, waiters)) and admits(key, mode) then
    put(key, token, mode, ms)
  else
    return {redis.call('PTTL', key), ticket, 0, 0, 0}
  end
end
if ARGV[4] ~= '0' then
  local free = sit(key, token, mode, tonumber(ARGV[4]))
  if free then return {0, ticket, 0, 0, free} end
end
if not KEYS[4] then return 0 end
)lua";

inline constexpr std::string_view acquire_fenced = R"lua(
return mint(KEYS[4], token, 0)
)lua";

/// KEYS: for each name: lock, queue, waiters; or one lock alone
/// ARGV: token, [ms to leave the hold standing or 0, the token's entry or '', 'serve' or 'quiet']
/// Yes:  the token held every name
inline constexpr std::string_view release_start = R"lua(
local token, keep, held, waiting = ARGV[1], ARGV[2] or '0', true, false
for index = 1, #KEYS, 3 do
  local key = KEYS[index]
  if keep == '0' then
    held = drop(key, token) and held
  elseif holds(key, token) then
    expire(key, token, keep)
  else
    held = false
  end
  waiting = waiting or (KEYS[2] and redis.call('EXISTS', KEYS[index + 1], KEYS[index + 2]) > 0)
end
if held and not waiting then return 0 end
)lua";

inline constexpr std::string_view release_contended = R"lua(
if not held then require_master(KEYS[1], token) end
for index = 1, waiting and #KEYS or 0, 3 do
  if ARGV[3] and ARGV[3] ~= '' then redis.call('ZREM', KEYS[index + 1], ARGV[3]) end
  if ARGV[4] ~= 'quiet' then serve(KEYS[index], KEYS[index + 1], KEYS[index + 2]) end
end
return held and 0 or {}
)lua";

/// KEYS: locks
/// ARGV: for each: token, and ttl or 0 to look without renewing
/// No:   the indexes, from 0, of those that the token does not hold
inline constexpr std::string_view renew = R"lua(
local missing = {}
for index, key in ipairs(KEYS) do
  local token, ms = ARGV[2 * index - 1], ARGV[2 * index]
  local held = holds(key, token) and (not seating or seated(key, token))
  if held and ms ~= '0' then prolong(key, token, ms) else require_master(key, token) end
  if not held then missing[#missing + 1] = index - 1 end
end
return #missing == 0 and 0 or missing
)lua";

/// KEYS: lock, fence counter
/// ARGV: token, floor
/// Yes:  the fence
inline constexpr std::string_view fence = R"lua(
if holds(KEYS[1], ARGV[1]) then return mint(KEYS[2], ARGV[1], tonumber(ARGV[2])) end
require_master(KEYS[1], ARGV[1])
return {}
)lua";

/// Puts a new holder, in another mode, in the place of the only one.
/// KEYS: lock, [queue, waiters]
/// ARGV: new token, mode, ttl, old token
inline constexpr std::string_view convert = R"lua(
local key, token = KEYS[1], ARGV[1]
if holds(key, token) then
  prolong(key, token, ARGV[3])
elseif holds(key, ARGV[4]) then
  replace(key, token, ARGV[2], ARGV[3])
  if KEYS[2] then serve(key, KEYS[2], KEYS[3]) end
else
  require_master(key, token)
  return {}
end
return 0
)lua";

/// Takes every key or none.
/// KEYS: locks
/// ARGV: token, mode, ttl, and tokens whose holds it may take over
/// No:   {the index, from 0, of a busy one}
inline constexpr std::string_view take_all = R"lua(
local ours = {[ARGV[1]] = true}
for index = 4, #ARGV do ours[ARGV[index]] = true end
for index, key in ipairs(KEYS) do
  local problem = objection(key, ARGV[2])
  if problem then return {err = problem .. ' (name ' .. index .. ' in byte order)'} end
  local holder = redis.call('GET', key)
  if holder and not ours[holder] then
    require_master(key, ARGV[1])
    return {index - 1}
  end
end
for _, key in ipairs(KEYS) do
  if holds(key, ARGV[1]) then
    prolong(key, ARGV[1], ARGV[3])
  else
    put(key, ARGV[1], ARGV[2], ARGV[3])
  end
end
return 0
)lua";

inline std::string join_text(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) {
    text += part;
  }
  return text;
}

inline std::string_view shortcut(operation what, const kind& of) {
  const bool tokens = of.rules == token_rules;
  const bool leases = of.store == lease_set;
  if (what == operation::take_all && tokens) {
    return shortcuts::take_tokens;
  }
  if (what == operation::release && tokens) {
    return shortcuts::release_tokens;
  }
  if (what == operation::acquire && leases) {
    return shortcuts::take_first_lease;
  }
  return what == operation::release && leases ? shortcuts::release_last_lease : "";
}

/// The source of an operation on a kind. Lua pays for each function that a run defines, so the
/// rarely needed ones come after the common case has returned.
inline std::string source(operation what, const kind& of, bool quorum, bool sharded) {
  const std::string store = join_text(
      {shortcut(what, of), "local seating, sharded = ", quorum && of.seated ? "true" : "false",
       ", ", sharded ? "true" : "false", basics, of.store, of.rules});
  switch (what) {
    case operation::acquire:
      return join_text({store, acquire_start, prolong, queue, queue_serve, queue_join,
                        acquire_contended, mint, acquire_fenced});
    case operation::release:
      return join_text(
          {store, release_start, require_master, queue, queue_serve, release_contended});
    case operation::renew:
      return join_text({store, prolong, require_master, renew});
    case operation::fence:
      return join_text({store, mint, require_master, fence});
    case operation::convert:
      return join_text({store, prolong, require_master, queue, queue_serve, convert});
    case operation::take_all:
      break;
  }
  return join_text({store, prolong, require_master, take_all});
}

}  // namespace redlatch::detail::kinds
