// Sends the same commands to the in-memory server and to a real one, and compares the replies.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iterator>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/detail/testing/memory_server.hpp>

#include "core/property.hpp"
#include "support/server.hpp"

namespace redlatch::test {
namespace {

namespace memory = detail::testing;

// Each capital stands for a random word: Key, Value, Field, Number, Index, Score, Bound of a range,
// Pattern, and a time to live in seconds (T) or ms (M), or its end in seconds (E) or ms (A).
constexpr const char* command_list =
    "del K, del K K, unlink K, exists K K K, type K, expire K T, pexpire K M, pexpire K M nx, "
    "pexpire K M xx, pexpire K M gt, pexpire K M lt, expireat K E, pexpireat K A, ttl K, pttl K, "
    "persist K, keys P, dbsize, ping, ping V, scan 0 match P count 1000, "
    "scan 0 type zset count 1000, publish K V, spublish K V, get K, set K V, set K N, set K V nx, "
    "set K V xx get, set K V nx px M, set K V ex T, set K V pxat A, set K V exat E, "
    "set K V keepttl, set K V nx xx, set K V px M keepttl, setnx K V, setex K T V, psetex K M V, "
    "getset K V, getdel K, mget K K, mset K V K N, append K V, strlen K, getrange K I I, incr K, "
    "decr K, incrby K N, decrby K N, hset K F V, hset K F N F V, hmset K F V, hsetnx K F V, "
    "hget K F, hmget K F F, hexists K F, hdel K F F, hlen K, hkeys K, hvals K, hgetall K, "
    "hincrby K F N, lpush K F F, rpush K F V F, lpop K, rpop K, lpop K I, rpop K I, llen K, "
    "lrange K I I, lindex K I, lset K I V, ltrim K I I, lrem K I F, zadd K S F, "
    "zadd K S F S F S F, zadd K nx S F, zadd K xx ch S F, zadd K gt ch S F, zadd K lt S F, "
    "zadd K nx gt S F, zrem K F F, zremrangebyscore K B B, zscore K F, zrank K F, zcard K, "
    "zcount K B B, zrange K I I, zrange K I I withscores, zrangebyscore K B B, "
    "zrangebyscore K B B withscores limit I I, get, hset K F, mset K V K, llen K K";

std::vector<command> command_patterns() {
  std::vector<command> patterns;
  std::istringstream list{command_list};
  for (std::string line; std::getline(list, line, ',');) {
    std::istringstream words{line};
    patterns.emplace_back(std::istream_iterator<std::string>{words},
                          std::istream_iterator<std::string>{});
  }
  return patterns;
}

// Each runs the command in its arguments, and shows another part of the conversions.
constexpr std::array wrapping_scripts{
    "return redis.call(unpack(ARGV))", "return redis.pcall(unpack(ARGV))",
    "local got = redis.pcall(unpack(ARGV))\n"
    "return {type(got), type(got) == 'table' and (got.ok or got.err) or got == false}"};

char type_mark(const reply& value) { return "??_:$-*"[static_cast<std::size_t>(value.type)]; }
char type_mark(const answer& value) { return "_:$-*"[static_cast<std::size_t>(value.type)]; }

class against_redis : public property {
 protected:
  void SetUp() override {
    if (!real_.info("redis_version").starts_with("7.0.")) {
      GTEST_SKIP() << "the in-memory server answers as Redis 7.0 does";
    }
  }

  /// Runs a command on connection 0 or 1 of both servers.
  testing::AssertionResult agree(const command& words, std::size_t connection = 0) {
    const auto now = std::chrono::floor<memory::server_time>(
        std::chrono::system_clock::now().time_since_epoch());
    const std::string expected = comparable(links_.at(connection).call(words), words);
    const std::string found =
        comparable(memory_.execute(sessions_.at(connection), words, now), words);
    kinds_seen.insert(expected.front());
    if (found == expected) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << testing::PrintToString(words) << "\n  Redis:     " << expected
           << "\n  in memory: " << found;
  }

  command random_command() {
    command words = patterns_[below(patterns_.size())];
    for (std::string& word : words) {
      word = word.front() >= 'A' && word.front() <= 'Z' ? random_word(word.front()) : word;
    }
    return words;
  }

  std::string random_key() {
    return one_of({"a", "b", "c", "ab", "k[1]", std::string{"\0\xff", 2}});
  }

  static bool reads_time(const command& words) { return mentions(words, {"ttl", "pttl"}); }
  static bool has_no_order(const command& words) { return mentions(words, {"keys", "scan"}); }

  /// The first letters of the replies.
  std::set<char> kinds_seen;

 private:
  // Times to live are distinct multiples of this, so the test's own duration changes no comparison.
  static constexpr std::int64_t time_step_s = 10'000;

  static bool mentions(const command& words, const command& names) {
    return std::ranges::find_first_of(words, names) != words.end();
  }

  template <class Reply>
  static std::string comparable(Reply value, const command& words) {
    if (reads_time(words) && value.integer > 0) {
      const std::int64_t step = time_step_s * (mentions(words, {"pttl"}) ? 1000 : 1);
      value.integer = (value.integer + (step / 2)) / step;
    }
    std::string text(1, type_mark(value));
    text += text == ":" ? std::to_string(value.integer) : value.text;
    std::vector<std::string> parts;
    parts.reserve(value.elements.size());
    for (const Reply& each : value.elements) {
      parts.push_back(" (" + comparable(each, words) + ")");
    }
    if (has_no_order(words)) {
      std::ranges::sort(parts);
    }
    for (const std::string& part : parts) {
      text += part;
    }
    return text;
  }

  std::string one_of(const std::vector<std::string>& choices) {
    return choices[below(choices.size())];
  }

  std::string random_time(std::int64_t per_second, bool absolute) {
    if (below(6) == 0) {
      return one_of({"0", "-5", "1.5", "soon"});
    }
    // 7919 and 100003 are primes, so no number comes twice.
    last_time_ = (last_time_ + 7919) % 100'003;
    return std::to_string((((last_time_ + 1) * time_step_s) + (absolute ? started_s_ : 0)) *
                          per_second);
  }

  std::string random_word(char what) {
    switch (what) {
      case 'K':
        return random_key();
      case 'F':
        return one_of({"f", "g", "h", "", "7"});
      case 'N':
        return one_of({"0", "1", "-3", "41", "007", "+1", "-0", " 1", "1e3", "9007199254740993",
                       "9223372036854775807", "-9223372036854775808", "9223372036854775808"});
      case 'I':
        return below(20) == 0 ? "x" : std::to_string(number(-5, 5));
      case 'S':
        return one_of(
            {"0", "1", "-2", "2.5", "0.1", "1e3", "-inf", "+inf", "1800000000123457", "nan", "x"});
      case 'B':
        return one_of({"-inf", "+inf", "0", "(0", "1", "(1", "2.5", "(1800000000123457", "x"});
      case 'P':
        return text("ab*?k[]1^-\\", 4);
      case 'T':
        return random_time(1, false);
      case 'M':
        return random_time(1000, false);
      case 'E':
        return random_time(1, true);
      case 'A':
        return random_time(1000, true);
      default:
        return below(8) == 0 ? "" : text(std::string_view{"ab1 \r\n\0\xff", 8}, 6);
    }
  }

  std::vector<command> patterns_ = command_patterns();
  server real_;
  std::array<admin_connection, 2> links_{real_.connect(), real_.connect()};
  memory::memory_server memory_{"id", {}};
  std::array<memory::session, 2> sessions_;
  std::int64_t last_time_ = 0;
  std::int64_t started_s_ = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
};

TEST_F(against_redis, random_commands_get_the_same_replies) {
  for (int round = 0; round < 12'000; ++round) {
    ASSERT_TRUE(agree(round % 500 == 0 ? command{"FLUSHALL"} : random_command())) << round;
  }
  EXPECT_EQ(kinds_seen.size(), 5);
}

TEST_F(against_redis, random_commands_in_scripts_get_the_same_replies) {
  for (int round = 0; round < 5'000; ++round) {
    command words = random_command();
    words.insert(words.begin(), {"EVAL", wrapping_scripts.at(below(wrapping_scripts.size())), "0"});
    ASSERT_TRUE(agree(words)) << round;
  }
  EXPECT_EQ(kinds_seen.size(), 5);
}

TEST_F(against_redis, random_transactions_beside_another_writer_get_the_same_replies) {
  const std::array<command, 6> steps{
      {{"MULTI"}, {"MULTI"}, {"EXEC"}, {"EXEC"}, {"DISCARD"}, {"UNWATCH"}}};
  for (int round = 0; round < 6'000; ++round) {
    command words = random_command();
    const std::size_t choice = below(4);
    if (choice == 0) {
      words = below(3) == 0 ? command{"WATCH", random_key()} : steps.at(below(steps.size()));
    }
    if (!reads_time(words) && !has_no_order(words)) {
      ASSERT_TRUE(agree(words, choice == 1 ? 1 : 0)) << round;
    }
  }
  EXPECT_EQ(kinds_seen.size(), 5);
}

TEST_F(against_redis, scripts_convert_values_and_fail_alike) {
  for (const char* source :
       {"return {1, 2.9, -2.9, 'a', true, false, {KEYS[1], ARGV}, nil, 5}", "return",
        "return redis.status_reply('FINE')", "return redis.error_reply('MINE went wrong')",
        "return {{err = 'MINE inside'}, {ok = 'FINE'}}", "return 1800000000123457",
        "return tostring(1800000000123457) .. string.format(' %d', 1800000000123457)",
        "redis.call('SET', KEYS[1], 1800000000123457) return redis.call('GET', KEYS[1])",
        "redis.call('SET', KEYS[1], 0.1) return redis.call('GET', KEYS[1])",
        "return redis.call('SET', KEYS[1], {})", "return redis.pcall()", "return missing",
        "added = 1", "error('by choice')", "local x\nreturn x.y", "return (",
        "return redis.call('MULTI')", "return {pcall(redis.call, 'INCR', KEYS[1])}",
        "return #redis.call('TIME')"}) {
    EXPECT_TRUE(agree({"EVAL", source, "1", "key", "argument"}));
  }
  const std::string sha = detail::sha1_hex("return 1");
  for (const command& words : std::vector<command>{{"EVALSHA", sha, "0"},
                                                   {"SCRIPT", "LOAD", "return 1"},
                                                   {"EVALSHA", sha, "0"},
                                                   {"EVALSHA", sha, "1"},
                                                   {"EVALSHA", sha, "-1"},
                                                   {"SCRIPT", "FLUSH"},
                                                   {"FLUSHDB"},
                                                   {"DBSIZE"},
                                                   {"EVALSHA", sha, "0"}}) {
    EXPECT_TRUE(agree(words));
  }
}

TEST_F(against_redis, every_command_of_the_in_memory_server_is_compared) {
  std::set<std::string> compared{"time", "flushall", "flushdb"};  // In the tests' own commands.
  for (const command& pattern : command_patterns()) {
    compared.insert(pattern.front());
  }
  for (const auto& [name, spec] : memory::commands_by_name()) {
    EXPECT_TRUE(compared.contains(std::string{name})) << name;
  }
}

}  // namespace
}  // namespace redlatch::test
