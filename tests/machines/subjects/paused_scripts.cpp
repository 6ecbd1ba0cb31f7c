// A server can be stopped in the middle of a script. The script then goes on with
// the time that it had read, and an expiry that it computes from that deletes the key.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct paused_scripts : fixture {
  /// Makes the time that each script reads a minute old.
  static constexpr std::string_view stale_time = R"(
    local real = redis
    local redis = {pcall = real.pcall, call = function(name, ...)
      local result = real.call(name, ...)
      return name == 'TIME' and {result[1] - 60, result[2]} or result
    end}
  )";

  paused_scripts() {
    redis().intercept = [this](command words) -> std::optional<reply> {
      if (!words[0].starts_with("EVAL")) {
        return std::nullopt;
      }
      if (std::exchange(words[0], "EVAL") == "EVAL") {
        words[1] = sources[detail::sha1_hex(words[1])] = std::string{stale_time} + words[1];
      } else {
        words[1] = sources.at(words[1]);
      }
      reply answer = redis().call(words);
      EXPECT_NE(answer.type, reply_type::error) << answer.text;
      for (const reply& key : redis().call({"KEYS", "*"}).elements) {
        EXPECT_NE(redis().ttl(key.text), -1) << key.text;
      }
      return answer;
    };
  }

  std::map<std::string, std::string> sources;
};

TEST_F(paused_scripts, leave_no_key_without_an_expiry) {
  engine& client = connect({}, 3);
  for (const spec_ptr& lock :
       {client.define("a", {.fenced = true}), client.define_all({"b", "c"}),
        client.define("d", {}, kind::reader), client.define("e", {}, kind::writer),
        client.define("f", {}, kind::semaphore, 1), client.define("g", {}, kind::redisson_mutex)}) {
    const hold_ptr held = take(client, lock);
    finish(client.acquire(lock, 11s));
    EXPECT_EQ(finish(client.release(held)).value, release_result::released) << lock->key;
  }
  EXPECT_GT(sources.size(), 10U);
}

}  // namespace
}  // namespace redlatch::machines
