#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/net/login.hpp>
#include <redlatch/detail/net/resp.hpp>
#include <redlatch/detail/net/routing/replies.hpp>
#include <redlatch/detail/net/url.hpp>

#include "support/eventually.hpp"

namespace redlatch::detail::net {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using cases = std::vector<std::pair<std::string, std::string>>;

url parse(const std::string& text) {
  client_options options;
  return parse_url(text, options);
}

std::string summary(const url& parsed) {
  std::string text = (parsed.tls ? "tls " : "") + parsed.user + "|" + parsed.password + "|";
  for (const endpoint& server : parsed.servers) {
    text += server.name() + "|";
  }
  return text + parsed.master_name + "|" + std::to_string(parsed.database);
}

std::string refusal(const std::string& text) {
  try {
    return "accepted as " + summary(parse(text));
  } catch (const error& failure) {
    EXPECT_EQ(failure.code(), errc::invalid_argument);
    return failure.what();
  }
}

std::string random_text(std::mt19937& random, std::string_view alphabet) {
  std::string text(1 + (random() % 12), ' ');
  for (char& each : text) {
    each = alphabet.empty() ? static_cast<char>(random()) : alphabet[random() % alphabet.size()];
  }
  return text;
}

TEST(net_url, reads_urls_as_people_paste_them) {
  for (const auto& [text, expected] : cases{
           {"redis://h", "||h:6379||0"},
           {" \tReDiS://h:1/\r\n", "||h:1||0"},
           {"h:7000", "||h:7000||0"},
           {"valkeys://u:p@h/3/", "tls u|p|h:6379||3"},
           {"redis://:p@h", "|p|h:6379||0"},
           {"redis://p@h", "|p|h:6379||0"},
           {"redis://u%3a:%40%2F%zz%@h", "u:|@/%zz%|h:6379||0"},
           {"redis://u:a@b/c#d?e:f,g@h:2/1?owner=me@there", "u|a@b/c#d?e:f,g|h:2||1"},
           {"u:a://b@h", "u|a://b|h:6379||0"},
           {"redis://[::1]:5", "||[::1]:5||0"},
           {"unix:///run/a@/b%20c?db=2", "||/run/a@/b c||2"},
           {"unix://u:p@/run/r", "u|p|/run/r||0"},
           {"valkey+sentinel://:p@a,b:1/main/4", "|p|a:26379|b:1|main|4"},
           {"rediss+cluster://a:1, [::1]:2/0", "tls ||a:1|[::1]:2||0"},
           {"redis+cluster://h/1", "||h:6379||1"},
           {"redis+redlock://a,a:1,b/5", "||a:6379|a:1|b:6379||5"},
       }) {
    EXPECT_EQ(refusal(text), "accepted as " + expected);
  }
}

TEST(net_url, writes_the_query_into_the_options) {
  client_options options{.owner = "kept"};
  parse_url(
      "rediss://h?key_prefix=a%26b:&connect_timeout=500ms&io_timeout=3s&outage_timeout=1m&"
      "min_replicas=2&scripting=FALSE&long_hold=1h&sentinel_user=u&sentinel_password=p@?&"
      "restart_guard=0&longest_ttl=9s&ca_file=/a&ca_path=/b&cert_file=/c&key_file=/d&"
      "server_name=n&verify=no&password_file=/p&wait_for_server=true&clock_offset=2s&"
      "fence_retention=5m&hand_over=off&",
      options);
  EXPECT_EQ(options.key_prefix + options.owner + options.sentinel_user + options.sentinel_password,
            "a&b:keptup@?");
  EXPECT_EQ(options.connect_timeout, 500ms);
  EXPECT_EQ(options.io_timeout, 3s);
  EXPECT_EQ(options.outage_timeout, 1min);
  EXPECT_EQ(options.long_hold, 1h);
  EXPECT_EQ(options.longest_ttl, 9s);
  EXPECT_EQ(options.min_replicas, 2);
  EXPECT_EQ(options.password_file, "/p");
  EXPECT_EQ(options.clock_offset, 2s);
  EXPECT_EQ(options.fence_retention, 5min);
  EXPECT_TRUE(options.wait_for_server && !options.hand_over);
  const tls_options& tls = options.tls;
  EXPECT_FALSE(options.scripting || options.restart_guard || tls.verify);
  EXPECT_EQ(tls.ca_file + tls.ca_path + tls.cert_file + tls.key_file + tls.server_name,
            "/a/b/c/dn");
}

TEST(net_url, names_the_bad_part_and_never_a_password) {
  for (const auto& [text, part] : cases{
           {" \n", "empty"},
           {"http://:s3cret@h", "scheme 'http'"},
           {"redis+foo://h", "scheme 'redis+foo'"},
           {"redis:/h", "://"},
           {"redis://h:65536", "port '65536'"},
           {"redis://h:0", "port '0'"},
           {"redis://:s3cret@h:x", "port 'x'"},
           {"redis://user:s3cret", "port"},
           {"redis://:s3cret", "host is missing"},
           {"redis://u:s3cret?owner=x@h", "port"},
           {"redis://u:1/s3cret?owner=x@h", "database"},
           {"redis://h?sentinel_pasword=a@s3cret", "unknown option"},
           {"redis://h?sentinel_password=a&s3cret", "%26"},
           {"redis://h?password=s3cret", "option 'password'"},
           {"redis://::1", "brackets"},
           {"redis://a b", "host 'a b'"},
           {"redis://a,b", "redis+redlock://"},
           {"redis://h/x", "database 'x'"},
           {"redis://h?io_timeout=5", "io_timeout must be a duration"},
           {"redis://h?io_timeout=99999999999999999h", "at most a year"},
           {"redis://h?min_replicas=-1", "min_replicas"},
           {"redis://h?scripting=maybe", "scripting"},
           {"redis://h?owner", "needs a value"},
           {"redis://h?ca_file=/a", "rediss://"},
           {"redis+sentinel://h/", "master name"},
           {"redis+cluster://h,", "host is missing"},
           {"redis+redlock://a,b,A.:6379", "twice"},
           {"redis+redlock://localhost,[0::1]", "twice"},
           {"unix://relative", "absolute path"},
           {"unix:///" + std::string(107, 'a'), "107 bytes"},
       }) {
    EXPECT_THAT(refusal(text), testing::AllOf(HasSubstr("bad URL"), HasSubstr(part),
                                              testing::Not(HasSubstr("s3cret"))))
        << text;
  }
}

TEST(net_url, keeps_any_password_whole) {
  constexpr std::string_view hex = "0123456789ABCDEF";
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random{seed};
    const std::string bytes = random_text(random, {});
    std::string encoded;
    for (const char each : bytes) {
      const auto value = static_cast<unsigned char>(each);
      encoded += {'%', hex[value / 16U], hex[value % 16U]};
    }
    ASSERT_EQ(summary(parse("redis://u:" + encoded + "@h/1")), "u|" + bytes + "|h:6379||1") << seed;
    const std::string raw = random_text(random, "ab1@/#?:,[]& ");
    ASSERT_EQ(summary(parse("redis://:" + raw + "@h?owner=a@b")), "|" + raw + "|h:6379||0") << seed;
    const std::string hostile = random_text(random, "ab1@/#?:,[]&=%") + "s3cret";
    ASSERT_THAT(refusal("redis://u:" + hostile + "@h:0"), testing::Not(HasSubstr("s3cret")));
  }
}

reply decode(const std::string& bytes) {
  std::vector<reply> replies;
  EXPECT_FALSE(reply_reader{}.feed(bytes, replies).has_value());
  return replies.at(0);
}

std::string repeat(const std::string& text, int count) {
  std::string result;
  for (int done = 0; done < count; ++done) {
    result += text;
  }
  return result;
}

TEST(net_reply, survives_being_cut_anywhere) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random{seed};
    const command words{random_text(random, {}), "", random_text(random, "\r\n$*1")};
    std::string bytes;
    append_command(bytes, words);
    bytes += "*3\r\n:-7\r\n*2\r\n$-1\r\n*0\r\n-ERR no\r\n";
    reply_reader reader;
    std::vector<reply> replies;
    for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
      size = 1 + (random() % 9);
      ASSERT_FALSE(reader.feed(bytes.substr(at, size), replies).has_value()) << seed;
    }
    ASSERT_EQ(replies.size(), 2U) << seed;
    const std::vector<reply>& first = replies[0].elements;
    EXPECT_EQ((command{first.at(0).text, first.at(1).text, first.at(2).text}), words);
    EXPECT_EQ(replies[1].elements.at(0).integer, -7);
    EXPECT_EQ(replies[1].elements.at(1).elements.at(0).type, reply_type::nil);
    EXPECT_TRUE(is_error(replies[1].elements.at(2), error_kind::other));
  }
}

TEST(net_reply, is_refused_from_its_header_when_past_a_limit) {
  for (const auto& [bytes, part] : cases{
           {"$16777217\r\n", "16 MiB"},
           {"*2\r\n+a\r\n$16777216\r\n", "16 MiB"},
           {"*100000000\r\n", "elements"},
           {"*1000000\r\n*1000000\r\n", "elements"},
           {repeat("*1\r\n", 8), "nested"},
           {"+" + std::string(70'000, 'a'), "64 KiB"},
           {"HTTP/1.1 400 Bad Request\r\n", "Redis protocol"},
           {"%1\r\n", ""},
           {"#t\r\n", ""},
       }) {
    std::vector<reply> replies;
    const failure found = reply_reader{}.feed(bytes, replies).value_or(failure{});
    EXPECT_EQ(found.code, errc::protocol) << printable(bytes);
    EXPECT_THAT(found.text, HasSubstr(part));
  }
  EXPECT_EQ(decode(repeat("*1\r\n", 7) + ":1\r\n").type, reply_type::array);
  EXPECT_EQ(decode("$16777216\r\n" + std::string(max_reply_bytes, 'a') + "\r\n").text.size(),
            max_reply_bytes);
}

TEST(net_login, ages_from_its_fetch_even_if_it_is_collected_late) {
  server_login shared{"h:1",
                      function_fetcher([](std::string_view) { return credentials{"u", "p", 1h}; })};
  std::vector<notice> notices;
  shared.fetch(clock::now(), notices);
  ASSERT_TRUE(test::eventually([&] { return shared.call->done(); }));
  shared.collect(clock::now() + 20min, notices);
  EXPECT_GT(shared.renew_at, clock::now() + 29min);
  EXPECT_LE(shared.renew_at, clock::now() + 30min);
  EXPECT_LE(shared.expires_at, clock::now() + 1h);
}

TEST(net_routing, reads_redirects) {
  for (const auto& [text, expected] : cases{{"MOVED 1 a:2", "a:2"},
                                            {"ASK 16383 ::1:2", "[::1]:2"},
                                            {"MOVED 1 :2", "sender:2"},
                                            {"MOVED 1 ?:2", ":2"},
                                            {"MOVED 16384 a:2", ""},
                                            {"MOVED 1 a:0", ""},
                                            {"MOVED a:2", ""},
                                            {"ASKED 1 a:2", ""}}) {
    const auto found = parse_redirect({.type = reply_type::error, .text = text}, {"sender", 9});
    EXPECT_EQ(found ? found->target.name() : "", expected) << text;
  }
}

TEST(net_routing, reads_slot_maps) {
  const auto master = [](const std::string& range, const std::string& node) -> std::string {
    const auto map = parse_slot_map(decode("*1\r\n*3\r\n" + range + node), {"sender", 9});
    if (!map) {
      return "malformed";
    }
    return map->empty() ? "none" : map->front().master.name();
  };
  const std::string all = ":0\r\n:16383\r\n";
  EXPECT_EQ(master(all, "*2\r\n+::1\r\n:7\r\n"), "[::1]:7");
  EXPECT_EQ(master(all, "*2\r\n$-1\r\n:7\r\n"), "sender:7");
  EXPECT_EQ(master(all, "*2\r\n+\r\n:7\r\n"), "sender:7");
  EXPECT_EQ(master(all, "*2\r\n+?\r\n:7\r\n"), "none");
  EXPECT_EQ(master(all, "*4\r\n+?\r\n:7\r\n+id\r\n*2\r\n+ip\r\n+b\r\n"), "b:7");
  EXPECT_EQ(master(":0\r\n:16384\r\n", "*2\r\n+a\r\n:7\r\n"), "malformed");
  EXPECT_EQ(master(":5\r\n:4\r\n", "*2\r\n+a\r\n:7\r\n"), "malformed");
}

TEST(net_routing, reads_switches_of_its_own_master_only) {
  EXPECT_EQ(parse_switch_master("main a 1 b 2", "main").value_or(endpoint{}).name(), "b:2");
  EXPECT_FALSE(parse_switch_master("main2 a 1 b 2", "main").has_value());
  EXPECT_FALSE(parse_switch_master("main b 2", "main").has_value());
}

}  // namespace
}  // namespace redlatch::detail::net
