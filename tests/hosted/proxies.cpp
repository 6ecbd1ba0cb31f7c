// Proxies, and servers that only look like Redis.

#include <algorithm>
#include <array>

#include <redlatch/once.hpp>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

TEST(behind_twemproxy, every_kind_works_and_the_connection_stays_up) {
  const server redis{{.password = "p"}};
  const twemproxy front{{&redis}, "  redis_auth: p\n"};
  const event_log events;
  client_options options = relaxed();
  options.on_event = events.listener();
  const std::string url = "redis://:p@" + front.address();
  expect_every_kind_works(url, options);
  EXPECT_THAT([&] { return client(url, options).list(); }, fails_with(errc::unsupported, "SCAN"));
  EXPECT_THAT(first_try(url + "?min_replicas=1", options), fails_with(errc::unsupported, "WAIT"));
  EXPECT_THAT(events.of(event_type::disconnected), IsEmpty());
  EXPECT_THAT(first_try("redis://:x@" + front.address()),
              fails_with(errc::authentication, "password"));
}

TEST(behind_twemproxy, a_dead_server_costs_no_hold_on_another) {
  std::array<server, 2> behind;
  const twemproxy front{{&behind.front(), &behind.back()}, "  hash: md5\n  hash_tag: '{}'\n"};
  const client own{front.address(), relaxed()};
  const auto hold = [&own](const std::string& name) {
    return mutex{own, name, {.ttl = 3s}}.acquire();
  };
  std::vector<lease> doomed(200);
  for (std::size_t index = 0; index < doomed.size(); ++index) {
    doomed[index] = hold("{a}" + std::to_string(index));
  }
  server& dies = behind.front().keys().empty() ? behind.back() : behind.front();
  lease survivor;
  for (int index = 0; !survivor.valid() || !dies.keys("other*").empty(); ++index) {
    survivor = hold("other" + std::to_string(index));
  }
  dies.kill();
  EXPECT_TRUE(eventually([&] { return std::ranges::none_of(doomed, &lease::valid); }));
  EXPECT_GT(survivor.remaining(), 500ms) << "without a renewal it would end with the others";
}

TEST(behind_twemproxy, once_forgets_the_result_of_any_key) {
  std::array<server, 2> behind;
  const twemproxy front{{&behind.front(), &behind.back()}, "  hash: md5\n"};
  const once payments{client{front.address(), relaxed()}, "payments"};
  for (int order = 0; order < 20; ++order) {
    const std::string key = std::to_string(order);
    payments.run(key, patience, [] { return "first"; });
    EXPECT_TRUE(payments.forget(key));
    EXPECT_EQ(payments.run(key, patience, [] { return "second"; }), "second");
  }
}

TEST(behind_a_proxy, a_hang_up_suggests_tls_only_where_that_is_likely) {
  const command_proxy rude{[](const words& line, command_proxy::session& session) {
    session.hang_up = line[0] != "AUTH";
    return session.hang_up ? std::nullopt : std::optional{text_answer("OK")};
  }};
  EXPECT_THAT(message_of(first_try("redis://:p@" + rude.address())),
              AllOf(HasSubstr("the connection"), Not(HasSubstr("TLS"))));
  // A balancer with no server hangs up before it is spoken to, unless the machine is very busy.
  proxy balancer{rude.port()};
  balancer.refuse();
  EXPECT_TRUE(eventually(
      [&] { return message_of(first_try(balancer.url())).find("TLS") == std::string::npos; }));
}

TEST(behind_a_proxy, one_cut_handshake_does_not_switch_the_checks_off) {
  const server sentinel{{.mode = server_mode::sentinel}};
  proxy network{sentinel.port()};
  network.cut_before("HELLO");
  EXPECT_THAT(first_try(network.url()), fails_with(errc::invalid_argument, "is a Sentinel"));
}

/// A real server whose connections are cut at `HELLO`, as a strict proxy would cut them.
struct cut_handshakes : testing::Test {
  const server redis;
  std::atomic<int> cuts_left = 0;
  const command_proxy network{[this](const words& line, command_proxy::session& session) {
    session.hang_up = line[0] == "HELLO" && cuts_left-- > 0;
    return session.hang_up ? std::nullopt : std::optional{session.forward(redis.port(), line)};
  }};
  client own{network.address(), relaxed()};

  /// Makes the client connect again, and has it lock.
  void reconnect(int cuts) {
    cuts_left = cuts;
    redis.call({"CLIENT", "KILL", "TYPE", "normal"});
    mutex(own, "a").acquire().release();
  }
};

TEST_F(cut_handshakes, never_make_a_known_server_count_as_a_strict_proxy) {
  reconnect(0);
  reconnect(6);
  EXPECT_THAT(own.list(), IsEmpty());
}

TEST_F(cut_handshakes, at_first_contact_mislead_for_one_connection_only) {
  reconnect(3);
  EXPECT_THAT([&] { return own.list(); }, fails_with(errc::unsupported, "SCAN"));
  reconnect(0);
  EXPECT_THAT(own.list(), IsEmpty());
}

TEST(behind_a_proxy, a_subscriber_whose_traffic_is_swallowed_reconnects) {
  const server redis;
  std::atomic<int> subscriptions = 0;
  std::atomic<const command_proxy::session*> first = nullptr;
  const command_proxy balancer{[&](const words& line, command_proxy::session& session) {
    session.silent = &session == first;
    if (line[0] == "SUBSCRIBE" && !session.silent && ++subscriptions == 1) {
      first = &session;
    }
    return session.forward(redis.port(), line);
  }};
  const lease held = mutex{client{redis.url()}, "a"}.acquire();
  mutex lock{client{balancer.address() + "?io_timeout=1s"}, "a"};
  std::stop_source stop;
  auto waiter = std::async(std::launch::async, [&] { return lock.acquire(stop.get_token()); });
  EXPECT_TRUE(eventually([&] { return subscriptions >= 2; }));
  stop.request_stop();
  EXPECT_FALSE(waiter.get());
}

TEST(without_lua, the_error_names_the_remedy_and_the_remedy_works) {
  const server redis;
  const command_proxy garnet{[&](const words& line, command_proxy::session& session) {
    return line[0].starts_with("EVAL")
               ? error_answer("ERR This instance has Lua scripting support disabled")
               : session.forward(redis.port(), line);
  }};
  EXPECT_THAT([&] { return fair_mutex(client{garnet.address()}, "a").try_acquire(); },
              fails_with(errc::unsupported, "scripting=false"));
  const client own{garnet.address() + "?scripting=false", relaxed()};
  EXPECT_EQ(mutex(own, "a").acquire().release(), release_result::released);
}

}  // namespace
}  // namespace redlatch::test
