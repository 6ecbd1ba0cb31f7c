#include <gmock/gmock.h>

#include <redlatch/detail/lock/option_checks.hpp>
#include <redlatch/detail/quorum/node_health.hpp>
#include <redlatch/detail/util/redis_error.hpp>
#include <redlatch/detail/util/sha1.hpp>
#include <redlatch/detail/util/uuid.hpp>

#include "property.hpp"
#include "support/server.hpp"

namespace redlatch::detail {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using testing::HasSubstr;
using texts = test::property;

TEST_F(texts, scripts_get_the_servers_name_at_every_length) {
  const test::server redis;
  for (std::string source = "--"; source.size() < 200; source += text("abc\xe9", 1)) {
    ASSERT_EQ(sha1_hex(source), redis.call({"SCRIPT", "LOAD", source}).text) << source.size();
  }
}

TEST_F(texts, a_token_is_a_version_4_uuid_and_its_suffix) {
  uuid bytes{};
  EXPECT_EQ(to_text(bytes, "@me"), "00000000-0000-4000-8000-000000000000@me");
  bytes.fill(0xff);
  bytes[0] = 0x1a;
  EXPECT_EQ(to_text(bytes), "1affffff-ffff-4fff-bfff-ffffffffffff");
}

TEST_F(texts, quoted_names_are_one_short_line) {
  EXPECT_EQ(in_quotes("a\n\0\"\x1b\xc3\xa9"sv), "\"a\\x0a\\x00\\x22\\x1b\xc3\xa9\"");
  EXPECT_EQ(in_quotes(std::string_view{std::string(1000, 'x')}).size(), 125U);
}

TEST_F(texts, only_well_formed_utf8_passes) {
  for (const auto good : {""sv, "plain"sv, "\xc3\xa9"sv, "\xe2\x82\xac"sv, "\xf4\x8f\xbf\xbf"sv}) {
    EXPECT_TRUE(is_utf8(good)) << good;
  }
  for (const auto bad : {"\xc3"sv, "\x80"sv, "\xc0\xaf"sv, "\xe0\x9f\xbf"sv, "\xed\xa0\x80"sv,
                         "\xf0\x8f\xbf\xbf"sv, "\xf4\x90\x80\x80"sv, "\xff"sv}) {
    EXPECT_FALSE(is_utf8(bad)) << bad;
  }
}

TEST_F(texts, error_replies_of_every_server_version_are_classified) {
  const std::string wrapped = "ERR Error running script (call to f_1): @user_script:9: ";
  const std::vector<std::pair<std::string, errc>> cases{
      {"LOADING Valkey is loading", errc::unavailable},
      {"BUSY running a script", errc::unavailable},
      {"CLUSTERDOWN Hash slot not served", errc::unavailable},
      {"NOREPLICAS Not enough good replicas to write.", errc::unavailable},
      {"ERR WAIT cannot be used with replica instances. Please also note", errc::unavailable},
      {"MASTERDOWN Link is down", errc::unavailable},
      {"ERR Script attempted to access a non local key in a cluster node", errc::unavailable},
      {"ERR max number of clients reached", errc::unavailable},
      {wrapped + "-READONLY You can't write", errc::unavailable},
      {wrapped + "-OOM command not allowed", errc::out_of_memory},
      {wrapped + "WRONGTYPE Operation against a key", errc::wrong_type},
      {wrapped + "The user executing the script can't run this command", errc::permission},
      {"ERR ACL failure in script: no permissions", errc::permission},
      {"NOPERM no permissions to access the 'BUSY non local key' key", errc::permission},
      {"OOM command not allowed", errc::out_of_memory},
      {"NOAUTH Authentication required.", errc::authentication},
      {"ERR unknown command 'EVAL', with args beginning with: 'x'", errc::unsupported},
      {"BUSYKEY Target key name already exists.", errc::server}};
  for (const auto& [reply, code] : cases) {
    EXPECT_EQ(classify_error(reply).code, code) << reply;
  }
  EXPECT_THAT(classify_error("NOPERM no permissions to run the 'evalsha' command").text,
              HasSubstr("scripting=false"));
}

TEST_F(texts, uptime_is_never_overestimated) {
  const clock::time_point now{1000s};
  node_health node;
  node.read_info("# Server\r\nx_run_id:no\r\nrun_id:abc\r\nuptime_in_seconds:10\r\n", 7, now);
  EXPECT_EQ(node.run_id, "abc");
  EXPECT_EQ(node.started, now - 9s);
  node.read_info("uptime_in_seconds:-5\r\n", 8, now);
  EXPECT_EQ(node.started, now);
  node.read_info("NOPERM", 9, now);
  EXPECT_FALSE(node.started);
}

}  // namespace
}  // namespace redlatch::detail
