#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <redlatch/detail/util/text.hpp>
#include <redlatch/reply.hpp>

// What the library knows of Redis's commands, for guarded commands. A command that is not named
// here, such as a module's, counts as a write to the key in its second word.

namespace redlatch::detail {

/// Whether `name` is one of the words of `names`, which has a space before and after each.
constexpr bool is_listed(std::string_view names, std::string_view name) noexcept {
  if (name.empty() || contains(name, " ")) {
    return false;
  }
  for (auto at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    if (names[at - 1] == ' ' && names[at + name.size()] == ' ') {
      return true;
    }
  }
  return false;
}

struct refused_commands {
  std::string_view names;
  std::string_view reason;
};

inline constexpr std::array<refused_commands, 6> refused_command_table{{
    {" blmove blmovem blmpop blpop brpop brpoplpush bzmpop bzpopmax bzpopmin wait waitaof xread "
     "xreadgroup ",
     "can block"},
    {" eval eval_ro evalsha evalsha_ro fcall fcall_ro function script tfcall tfcallasync "
     "tfunction ",
     "runs or changes scripts"},
    {" asking auth client discard exec hello monitor multi psubscribe psync punsubscribe quit "
     "readonly readwrite replconf reset select ssubscribe subscribe sunsubscribe sync unsubscribe "
     "unwatch watch ",
     "changes the state of the connection"},
    {" acl bgrewriteaof bgsave cluster clusterscan command commandlog config dbsize debug echo "
     "failover flushall flushdb hotkeys info keys lastsave latency lolwut migrate module move "
     "pfdebug pfselftest ping pubsub randomkey replicaof restore-asking role save scan sentinel "
     "sflush shutdown slaveof slowlog swapdb time trimslots ",
     "works on the server, and not on one key"},
    {" bitop lmpop memory msetex object sdiffcard sintercard sunioncard xgroup xinfo zdiff zinter "
     "zintercard zmpop zunion ",
     "has no key as its second word"},
    {" georadius georadiusbymember lcs sort sort_ro stralgo ",
     "can reach keys that it does not name first, or run for very long"},
}};

/// The most random members that one command may ask for. With a negative count the server repeats
/// members, so it could go on until its memory is full.
inline constexpr std::int64_t max_random_members = 100'000;

/// Why a command may not be guarded, or empty if it may. `name` is its first word in lower case.
inline std::string_view refusal_of(std::string_view name, const command& words) {
  for (const refused_commands& each : refused_command_table) {
    if (is_listed(each.names, name)) {
      return each.reason;
    }
  }
  if (words.size() < 2) {
    return "has no key; a command's second word is its key";
  }
  if (name == "copy" && words.size() > 4) {
    return "can reach another database";
  }
  if (is_listed(" hrandfield srandmember vrandmember zrandmember ", name) && words.size() > 2 &&
      parse_integer(words[2]).value_or(0) < -max_random_members) {
    return "asks for more than 100000 members";
  }
  return {};
}

/// Whether a command changes nothing, so that running it twice does no harm.
constexpr bool only_reads(std::string_view name) noexcept {
  return is_listed(
      " bitcount bitpos exists get getbit getrange hexists hget hgetall hkeys hlen hmget hscan "
      "hstrlen hvals lindex llen lpos lrange mget pttl scard sismember smembers smismember sscan "
      "strlen time ttl type xlen xrange xrevrange zcard zcount zmscore zrange zrangebyscore zrank "
      "zrevrange zrevrangebyscore zrevrank zscan zscore ",
      name);
}

/// Calls `function` with each word of a command that is a key.
template <class Function>
void for_each_key(std::string_view name, const command& words, Function function) {
  std::size_t end = 2;
  std::size_t step = 1;
  if (is_listed(" del exists mget pfcount pfmerge sdiff sdiffstore sinter sinterstore sunion "
                "sunionstore touch unlink ",
                name)) {
    end = words.size();
  } else if (is_listed(" copy geosearchstore lmove lmovem rename renamenx rpoplpush smove "
                       "zrangestore ",
                       name)) {
    end = 3;
  } else if (name == "mset" || name == "msetnx") {
    end = words.size();
    step = 2;
  } else if (is_listed(" zdiffstore zinterstore zunionstore ", name) && words.size() > 2) {
    const auto count = static_cast<std::size_t>(parse_number(words[2], INT32_MAX).value_or(0));
    for (std::size_t at = 3; at < std::min(3 + count, words.size()); ++at) {
      function(words[at]);
    }
  }
  for (std::size_t at = 1; at < std::min(end, words.size()); at += step) {
    function(words[at]);
  }
}

}  // namespace redlatch::detail
