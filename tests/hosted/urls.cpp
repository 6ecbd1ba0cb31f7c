// What people paste in place of a URL. No secret may reach a message or a plain-text socket.

#include <mutex>
#include <random>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

TEST(pasted_text, is_refused_with_our_spelling_and_without_its_secret) {
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"REDIS_URL=rediss://default:s3cret@host", "starts with its scheme"},
           {"\"rediss://default:s3cret@host\"", "starts with its scheme"},
           {"\xEF\xBB\xBFrediss://default:s3cret@host", "starts with its scheme"},
           {"jdbc:rediss://default:s3cret@host", "starts with its scheme"},
           {"rediss//default:s3cret@host", "starts with its scheme"},
           {"rediss:default:s3cret@host", "starts with its scheme"},
           {"redis://rediss://default:s3cret@host", "starts with its scheme"},
           {"URL=tls://default:s3cret@host", "starts with its scheme"},
           {"redis://:s3cret@a,redis://:other@b", "one URL"},
           {"redis-cli --tls -u rediss://default:s3cret@host", "command line"},
           {"redis-cli -h host -a s3cret", "command line"},
           {"host:6379 -a p@s3cret", "command line"},
           {"rediss://h?ca_file=/no/ca.pem -a s3cret", "command line"},
           {"redis://:s3cret@h?key_prefix=app: --tls", "command line"},
           {"rediss+cluster://h:6380,password=s3cret,ssl=True", "rediss://:password@host:port"},
           {"h:6380,password=s3cret,ssl=True", "rediss://:password@host:port"},
           {"h:6380,ssl=True,Password = p@s3cret", "rediss://:password@host:port"},
           {"host=h;pwd=s3cret", "rediss://:password@host:port"},
           {"redis+sentinel://h/main&sentinel_password=s3cret", "options start with ?"},
           {"rediss://:s3cret@h?ssl_cert_reqs=none", "verify=false"},
           {"redis://:s3cret@h?ssl=true", "rediss://"},
           {"rediss://h?ssl_ca_certs=/ca", "ca_file"},
           {"redis://h?socket_timeout=5", "io_timeout"},
           {"redis://h?password=s3cret", "redis://user:password@host"},
           {"redis+redlock://:s3cret@h1,:b@h2,:c@h3", "redlatch::quorum"},
           {"redis+redlock://s3cret@h1,b@h2", "redlatch::quorum"},
           {"redis+cluster://h1:7000,:s3cret@h2", "one login"},
           {"redis+sentinel://u:s3cret@h1:1,u:b@h2/main", "one login"},
       }) {
    const auto make = [&url = text] { return client{url}; };
    EXPECT_THAT(make, fails_with(errc::invalid_argument, part)) << text;
    EXPECT_THAT(message_of(make), Not(HasSubstr("s3cret"))) << text;
  }
}

TEST(pasted_text, with_odd_passwords_and_values_is_still_accepted) {
  for (const char* text :
       {"redis:p@h", "u:a b@h", "redis://:a=b,c@h", "redis+cluster://:a,b@h1,h2",
        "redis+cluster://u:a@b,c@h1", "redis+redlock://:a,b:c@h1,h2,h3", "redis://:c3NsPQ==@h",
        "redis://redis:/9xKq+Zt@h", "redis://app-valkey:/9xKq@h", "redis://:my-rediss@2024@h",
        "redis://h?key_prefix=svc/auth=v2/", "redis://h?owner=billing-cli -p 5"}) {
    EXPECT_EQ(message_of([text] { return client{text}; }), "no error") << text;
  }
}

TEST(long_input, is_refused_with_its_limit) {
  const std::string word(16385, 'p');
  EXPECT_THAT([&] { return client{"redis://:" + word + "@h"}; },
              fails_with(errc::invalid_argument, "16384 bytes"));
  EXPECT_THAT([&] { return client("redis+sentinel://h/main", {.sentinel_password = word}); },
              fails_with(errc::invalid_argument, "16384 bytes"));
  EXPECT_THAT([] { return client{"redis://:" + std::string(std::size_t{100} << 20U, 'p') + "@h"}; },
              fails_with(errc::invalid_argument, "131072 bytes"));
  const server redis{{.password = word.substr(1)}};
  EXPECT_TRUE(first_try(redis.url())());
}

/// A TLS URL with a secret in it, spoilt by one or two mistakes.
std::string mangled_url(std::mt19937& random, const std::string& secret) {
  const auto pick = [&random](std::initializer_list<std::string_view> choices) {
    return std::string{choices.begin()[random() % choices.size()]};
  };
  // A # stands for the secret, so that no mistake falls inside it.
  std::string text = pick({"rediss://default:#@host:6380", "rediss://:#@host/2?io_timeout=1s",
                           "valkeys://u:#@[::1]:6380", "rediss+cluster://:#@h1:7000,h2:7001",
                           "rediss+redlock://u:#@h1,h2,h3/1", "rediss+sentinel://:#@h1,h2/main",
                           "rediss+sentinel://h1/main?owner=me&sentinel_password=#",
                           "host:6380,password=#,ssl=True", "rediss://host?password=#"});
  const std::string junk =
      pick({":", "/", "@", "?", "&", "=", ",", " ", "\"", "%", "[", ";", "\\"});
  const std::size_t mark = text.find_first_of(":/@?&=,+", random() % text.size());
  if (const auto mistake = random() % 4; mark != std::string::npos && mistake != 0) {
    text.replace(mark, mistake == 1 ? 0 : 1, mistake == 2 ? "" : junk);
  }
  if (random() % 2 == 0) {
    text = pick({"REDIS_URL=", "export URL=", "url: ", "'", "\"", "<", "redis-cli -u ",
                 "jdbc:", "redis://", "$", "- ", ""}) +
           text + pick({"", "", "'", "\"", ">", ";", " --tls", " # prod", "\n"});
  }
  return text.replace(text.find('#'), 1, secret);
}

TEST(mangled_urls, put_no_secret_in_a_message_an_event_or_a_plain_socket) {
  std::atomic<int> plain_logins = 0;
  const command_proxy listener{[&](const words& line, command_proxy::session& /*session*/) {
    plain_logins += line[0] == "AUTH" ? 1 : 0;
    return error_answer("ERR unknown command 'AUTH', with args beginning with: " + line.back());
  }};
  const host_name everywhere{"*", {listener.port()}};
  int accepted = 0;
  for (unsigned seed = 0; seed < 4000; ++seed) {
    std::mt19937 random{seed};
    const std::string secret =
        std::array{"hunterxyz", "Zm9vYmFy+/x=", "k3y-W1th_d1g1ts", "9081726354"}.at(random() % 4);
    const std::string url = mangled_url(random, secret);
    const event_log events;
    std::string shown = message_of([&] {
      // The listener has no certificate to check, and the system's authorities are slow to load.
      const client own{url, {.tls = {.verify = false}, .on_event = events.listener()}};
      // Connecting takes far longer than parsing, so only a sample of TLS URLs goes on.
      const bool plain = !url.starts_with("rediss") && !url.starts_with("valkeys");
      return (plain || ++accepted % 8 == 0) && mutex{own, "a"}.try_acquire();
    });
    for (const event_type type : {event_type::disconnected, event_type::error}) {
      for (const event& each : events.of(type)) {
        shown += each.server + each.detail;
      }
    }
    ASSERT_THAT(shown, Not(HasSubstr(secret.substr(0, 6)))) << seed << ": " << url;
    ASSERT_EQ(plain_logins, 0) << seed << ": " << url;
  }
  EXPECT_GT(accepted, 400);
}

}  // namespace
}  // namespace redlatch::test
