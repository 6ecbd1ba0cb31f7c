#include "support/server.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>
#include <string_view>

#include "driver.hpp"
#include "support/net.hpp"
#include "support/proxy.hpp"

namespace redlatch::test {
namespace {

using namespace std::chrono_literals;
constexpr reply_type nil = reply_type::nil;
constexpr reply_type not_sent = reply_type::not_sent;
constexpr reply_type unknown = reply_type::unknown;

TEST(net_server, connects_on_first_use_by_every_kind_of_address) {
  const server redis{{.unix_socket = true, .ipv6 = has_ipv6_loopback()}};
  const std::string port = std::to_string(redis.port());
  std::vector<std::string> urls{redis.address(), "localhost:" + port,
                                "unix://" + redis.socket_path()};
  if (has_ipv6_loopback()) {
    urls.push_back("redis://[::1]:" + port);
  }
  for (const std::string& url : urls) {
    driver client{url};
    poll_set polls{.now = clock::now()};
    client.connection.prepare(polls);
    EXPECT_TRUE(polls.descriptors.empty() && polls.wake_at == clock::time_point::max());
    const std::string bytes{"a\0\r\n", 4};
    EXPECT_EQ(client.call({"ECHO", bytes}).text, bytes) << url;
    client.connection.prepare(polls);
    EXPECT_EQ(::fcntl(polls.descriptors.at(0).fd, F_GETFD), FD_CLOEXEC);
    EXPECT_FALSE(polls.busy);
  }
}

TEST(net_server, opens_one_connection_for_each_redlock_node) {
  client_options options;
  EXPECT_THROW(static_cast<void>(hiredis_connection::open("h?owner=x&io_timeout=0", options)),
               error);
  EXPECT_EQ(options.owner, "");
  const auto nodes = hiredis_connection::open("redis+redlock://:s3cret@a,b:1?owner=x", options);
  EXPECT_EQ(nodes.at(0).address() + " " + nodes.at(1).address() + options.owner, "a:6379 b:1x");
  EXPECT_THROW(hiredis_connection{"redis+redlock://a,b"}, error);
}

TEST(net_server, logs_in_and_selects_the_database) {
  const server redis{{.config = {"user app on >s3cret ~* +get"}, .password = "p@/"}};
  const std::string at = "@" + redis.address();
  EXPECT_EQ(driver{"redis://:p@/" + at + "/3"}.call({"SET", "k", "v"}).text, "OK");
  EXPECT_THAT(redis.info("db3"), testing::StartsWith("keys=1"));
  EXPECT_EQ(driver{"redis://app:s3cret" + at}.call({"GET", "k"}).type, nil);
  expect_refusal(redis.address(), errc::authentication, "wants a password");
  expect_refusal("redis://:s3cret" + at, errc::authentication, redis.address());
  expect_refusal("redis://app:s3cret" + at + "/3", errc::permission, "+select");
  expect_refusal("redis://:p@/" + at + "/99", errc::invalid_argument, "database 99");
}

TEST(net_server, copes_with_missing_commands) {
  const server redis{{.config = {"rename-command HELLO \"\"", "rename-command AUTH \"\""}}};
  EXPECT_EQ(driver{redis.url()}.call({"PING"}).text, "PONG");
  expect_refusal("redis://:s3cret@" + redis.address(), errc::authentication, "refused the login");
  const reserved_port nobody;
  redis.call({"REPLICAOF", "127.0.0.1", std::to_string(nobody.number())});
  expect_refusal(redis.url(), errc::unavailable, "is a replica");
}

TEST(net_server, refuses_a_port_that_is_not_redis) {
  const reserved_port port;
  expect_refusal(port.address(), errc::unavailable, port.address() + ": cannot connect");
  const descriptor listener = listen_on(port);
  for (const char* greeting : {"HTTP/1.1 400 Bad Request\r\n", "+OK POP3 ready\r\n"}) {
    driver client{port.address()};
    request& batch = client.submit({{"PING"}});
    client.step(clock::now());
    const descriptor peer{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    ASSERT_TRUE(send_all(peer.get(), greeting));
    expect_failure(client.finish(batch).at(0), not_sent, errc::protocol, "Redis");
  }
}

TEST(net_server, pipelines_in_order_and_refuses_a_huge_reply) {
  const server redis;
  driver client{redis.url()};
  for (int sent = 0; sent < 2000; ++sent) {
    client.submit({{"APPEND", "k", std::string(10'000, 'x')}});
  }
  expect_failure(client.call({"GET", "k"}), unknown, errc::protocol, "16 MiB");
  for (std::size_t at = 0; at < 2000; ++at) {
    ASSERT_EQ(client.results.finished.at(at)->replies.at(0).integer, (at + 1) * 10'000);
  }
  EXPECT_EQ(client.call({"PING"}).text, "PONG");
}

TEST(net_server, reconnects_and_never_resends) {
  const server redis;
  proxy wire{redis.port()};
  driver client{wire.url()};
  request& first = client.submit({{"INCR", "k"}});
  client.finish(first);
  wire.cut_after("INCR");
  expect_failure(client.call({"INCR", "k"}), unknown, errc::unavailable, wire.address());
  wire.refuse();
  EXPECT_EQ(client.call({"INCR", "k"}).type, not_sent);
  wire.heal();
  request& last = client.submit({{"INCR", "k"}});
  EXPECT_EQ(client.finish(last).at(0).integer, 3);
  EXPECT_NE(last.link, first.link);
  EXPECT_EQ(client.count(notice_type::disconnected), 1);
  EXPECT_EQ(client.count(notice_type::connected), 2);
}

TEST(net_server, finds_that_an_idle_link_has_closed_before_writing_to_it) {
  const server redis{{.config = {"timeout 1"}}};
  driver client{redis.url()};
  client.call({"PING"});
  ASSERT_TRUE(eventually([&] { return redis.info("connected_clients") == "1"; }));
  EXPECT_EQ(client.call({"PING"}).text, "PONG");
}

TEST(net_server, keeps_deadlines_against_a_frozen_server_under_signals) {
  server redis;
  driver client{redis.url()};
  client.call({"PING"});
  redis.freeze();
  const auto before = std::signal(SIGALRM, [](int) {});
  itimerval timer{{0, 2000}, {0, 2000}};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
  request& slow = client.submit({{"PING"}});
  request& quick = client.submit({{"PING"}}, -1, 500ms);
  quick.answer_time = 500ms;
  expect_failure(client.finish(quick).at(0), unknown, errc::unavailable, "timed out");
  EXPECT_GE(clock::now(), quick.deadline);
  EXPECT_EQ(client.finish(slow).at(0).type, unknown);
  expect_failure(client.call({"SET", "k", "v"}, -1, 100ms), not_sent, errc::unavailable,
                 redis.address());
  redis.thaw();
  EXPECT_EQ(client.call({"GET", "k"}).type, nil);
  timer = {};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
  EXPECT_NE(std::signal(SIGALRM, before), SIG_ERR);
}

TEST(net_server, discards_a_late_reply_and_keeps_a_live_link) {
  const server redis;
  driver client{redis.url()};
  client.call({"PING"});
  request& late = client.submit({{"PING"}, {"BLPOP", "list", "0"}}, -1, 1s);
  EXPECT_EQ(client.finish(late).at(0).text, "PONG");
  EXPECT_EQ(late.replies.at(1).type, unknown);
  redis.call({"RPUSH", "list", "late"});
  EXPECT_EQ(client.call({"ECHO", "mine"}).text, "mine");
  EXPECT_EQ(client.count(notice_type::disconnected), 0);
}

// As when it is sent again, or has waited for the connection.
TEST(net_server, keeps_its_link_if_a_request_had_little_time_left) {
  server redis;
  driver client{redis.url()};
  client.call({"PING"});
  redis.freeze();
  EXPECT_EQ(client.call({"PING"}, -1, 100ms).type, unknown);
  EXPECT_EQ(client.finish(submit_transaction(client, "late", -1, 100ms)).at(0).type, unknown);
  redis.thaw();
  EXPECT_EQ(client.call({"APPEND", "late", "x"}).integer, 1);
  EXPECT_EQ(client.finish(submit_transaction(client, "next")).at(4).type, reply_type::array);
  EXPECT_EQ(client.count(notice_type::disconnected), 0);
}

TEST(net_server, leaves_a_link_that_answers_but_falls_ever_further_behind) {
  const server redis;
  driver client{redis.url("io_timeout=500ms")};
  client.call({"PING"});
  for (int sent = 0; sent < 1000; ++sent) {
    client.submit({{"WAIT", "1", "100"}}, -1, 500ms);
  }
  EXPECT_TRUE(eventually([&] { return client.call({"PING"}, -1, 1s).text == "PONG"; }));
  EXPECT_EQ(client.count(notice_type::disconnected), 1);
}

// The extensions of a burst of grants must be out before their acquires return.
TEST(net_server, writes_in_one_turn_all_that_the_socket_takes) {
  const server redis;
  driver client{redis.url()};
  client.call({"PING"});
  for (int index = 0; index < 100; ++index) {
    client.submit({{"SET", "k", std::string(1000, 'x')}});
  }
  client.step(clock::now());
  EXPECT_TRUE(eventually([&] { return redis.calls("set") == 100; }));
}

TEST(net_server, writes_to_a_closed_socket_without_a_signal) {
  const server redis{{.unix_socket = true}};
  const auto before = std::signal(SIGPIPE, SIG_DFL);
  driver client{"unix://" + redis.socket_path()};
  // With a request open, the next is written without a look at the socket.
  client.submit({{"BLPOP", "list", "0"}});
  ASSERT_TRUE(client.run_beside([&] { return redis.info("blocked_clients") == "1"; }));
  ASSERT_EQ(redis.call({"CLIENT", "KILL", "TYPE", "normal"}).integer, 1);
  EXPECT_EQ(client.call({"PING"}).type, unknown);
  EXPECT_EQ(client.call({"PING"}).text, "PONG");
  EXPECT_NE(std::signal(SIGPIPE, before), SIG_ERR);
}

TEST(net_server, begins_no_transaction_that_has_too_little_time_left) {
  const server redis;
  proxy wire{redis.port()};
  driver client{wire.url()};
  wire.delay_replies(300ms);
  request& first = submit_transaction(client, "first");
  request& hopeless = submit_transaction(client, "hopeless", -1, 1100ms);
  request& last = submit_transaction(client, "last");
  EXPECT_EQ(client.finish(hopeless).at(0).type, not_sent);
  EXPECT_TRUE(client.finish(first).back().answered());
  EXPECT_TRUE(client.finish(last).back().answered());
  EXPECT_EQ(redis.calls("watch"), 2);
}

TEST(net_server, finds_a_dead_link_behind_a_transaction_that_has_timed_out) {
  const server redis;
  proxy wire{redis.port()};
  driver client{wire.url()};
  wire.delay_replies(300ms);
  client.finish(submit_transaction(client, "slow"));
  wire.drop_reply_to("WATCH");
  EXPECT_EQ(client.finish(submit_transaction(client, "stuck", -1, 1s)).at(0).type, unknown);
  request& next = submit_transaction(client, "next", -1, 3s);
  next.answer_time = 3s;
  // It is driven often, as by the timers of many holds.
  EXPECT_TRUE(client.run_beside([&] { return client.count(notice_type::disconnected) == 1; }));
}

TEST(net_server, lets_nothing_between_the_halves_of_a_follow_up) {
  const server redis;
  driver client{redis.url()};
  request& batch = submit_transaction(client, "k");
  EXPECT_EQ(client.call({"APPEND", "k", "x"}).integer, 2);
  EXPECT_EQ(batch.replies.at(4).elements.at(0).text, "OK");
}

TEST(net_server, leaves_a_master_that_becomes_a_replica) {
  const server redis;
  const reserved_port nobody;
  driver client{redis.url()};
  client.call({"PING"});
  redis.call({"REPLICAOF", "127.0.0.1", std::to_string(nobody.number())});
  expect_failure(client.call({"EVAL", "return redis.call('set', KEYS[1], 1)", "1", "k"}), unknown,
                 errc::unavailable, "no longer a master");
  expect_failure(client.call({"PING"}), not_sent, errc::unavailable, "replica");
  expect_refusal(redis.url(), errc::unavailable, "its master's address");
  redis.call({"REPLICAOF", "NO", "ONE"});
  EXPECT_EQ(client.call({"SET", "k", "v"}).text, "OK");
}

TEST(net_server, restores_subscriptions_and_gives_up_denied_ones) {
  const server redis{{.config = {"user app on >p resetchannels &ok +@all"}}};
  driver client{"redis://app:p@" + redis.address()};
  client.connection.subscribe("denied", -1);
  client.connection.subscribe("ok", -1);
  EXPECT_THAT(client.await(notice_type::unsubscribed).text, testing::HasSubstr("NOPERM"));
  EXPECT_EQ(client.await(notice_type::subscribed).subject, "ok");
  redis.call({"CLIENT", "KILL", "TYPE", "pubsub"});
  EXPECT_EQ(client.await(notice_type::unsubscribed).subject, "ok");
  EXPECT_TRUE(client.run_until([&] { return client.count(notice_type::subscribed) == 1; }));
  EXPECT_EQ(client.count(notice_type::unsubscribed), 0);
  client.results.notices.clear();
  for (int round = 0; round < 3; ++round) {
    client.connection.unsubscribe("ok");
    client.connection.subscribe("ok", -1);
  }
  client.await(notice_type::subscribed);
  EXPECT_EQ(redis.call({"PUBLISH", "ok", "hello"}).integer, 1);
  EXPECT_TRUE(client.run_until([&] { return !client.results.notices.empty(); }));
  EXPECT_EQ(client.results.notices.at(0).text, "hello");
  client.connection.unsubscribe("ok");
  EXPECT_TRUE(client.run_beside([&] { return redis.info("pubsub_channels") == "0"; }));
}

#ifdef REDLATCH_TLS

TEST(net_tls, checks_the_authority_and_the_name) {
  authority trusted;
  const authority other;
  const server redis{{.tls = trusted.issue("DNS:localhost")}};
  const std::string by_name = "rediss://localhost:" + std::to_string(redis.port());
  const std::string large(300'000, 'x');
  EXPECT_EQ(driver{by_name + "?ca_file=" + trusted.ca_file()}.call({"ECHO", large}).text, large);
  EXPECT_EQ(driver{redis.url("server_name=localhost")}.call({"PING"}).text, "PONG");
  EXPECT_EQ(driver{by_name + "?verify=false"}.call({"PING"}).text, "PONG");
  expect_refusal(redis.url(), errc::tls, "server_name");
  expect_refusal(redis.url("server_name=other.invalid"), errc::tls, "mismatch");
  expect_refusal(by_name, errc::tls, "ca_file");
  expect_refusal(by_name + "?ca_file=" + other.ca_file(), errc::tls, "ca_file");
  expect_refusal(redis.address(), errc::unavailable, "use rediss://");
  const std::string plain = "rediss://127.0.0.1:" + std::to_string(redis.plain_port());
  EXPECT_THAT(driver{plain + "?connect_timeout=1s"}.call({"PING"}).text,
              testing::HasSubstr("use redis://"));
}

TEST(net_tls, shows_a_client_certificate) {
  authority trusted;
  const server redis{{.config = {"tls-auth-clients yes"}, .tls = trusted.issue()}};
  const identity own = trusted.issue();
  const std::string files = "cert_file=" + own.cert_file + "&key_file=";
  EXPECT_EQ(driver{redis.url(files + own.key_file)}.call({"PING"}).text, "PONG");
  expect_refusal(redis.url(), errc::tls, "cert_file");
  for (const std::string& query : {files + trusted.issue().key_file, files + own.key_file + "x",
                                   "ca_file=" + own.key_file, "key_file=" + own.key_file}) {
    EXPECT_THAT([&] { return hiredis_connection{redis.url(query)}; },
                testing::Throws<error>(testing::Property(&error::code, errc::tls)));
  }
}

TEST(net_tls, sends_the_server_name) {
  const reserved_port port;
  const descriptor listener = listen_on(port);
  driver client{"rediss://" + port.address() + "?verify=false&server_name=locks.invalid"};
  client.submit({{"PING"}});
  client.step(clock::now());
  const descriptor peer{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
  std::string hello(4096, '\0');
  ASSERT_TRUE(client.run_beside(
      [&] { return ::recv(peer.get(), hello.data(), hello.size(), MSG_DONTWAIT) > 0; }));
  EXPECT_THAT(hello, testing::HasSubstr("locks.invalid"));
}

#else

TEST(net_tls, is_unsupported_without_openssl) {
  EXPECT_THAT([] { return hiredis_connection{"rediss://localhost"}; },
              testing::Throws<error>(testing::Property(&error::code, errc::unsupported)));
}

#endif

}  // namespace
}  // namespace redlatch::test
