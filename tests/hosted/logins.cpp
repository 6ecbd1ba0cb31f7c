// Passwords that change and expire.

#include <pthread.h>

#include <filesystem>
#include <iostream>
#include <thread>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

void set_password(const server& redis, const std::string& password) {
  redis.call({"ACL", "SETUSER", "app", "on", "resetpass", ">" + password, "~*", "&*", "+@all"});
}

client_options with_credentials(std::function<credentials(std::string_view)> function,
                                const event_log& events = {}) {
  return {.on_event = events.listener(), .credentials = std::move(function)};
}

TEST(password_file, is_read_again_so_holds_and_waits_survive_a_change) {
  const server redis;
  const temp_dir directory;
  const std::string path = directory.file("password");
  set_password(redis, "one");
  write_file(path, "one\n");
  const client own{"redis://app:@" + redis.address() + "?password_file=" + path, relaxed()};
  const lease held = mutex{own, "held", {.ttl = 3s}}.acquire();
  redis.call({"SET", "wanted", "x"});
  mutex wanted{own, "wanted"};
  auto waiter = wait_for(wanted);
  ASSERT_TRUE(eventually([&] { return redis.info("pubsub_channels") == "1"; }));

  // The file lags behind the server, as it does in any rotation.
  set_password(redis, "two \n");
  cut_connections(redis);
  EXPECT_TRUE(eventually([&] { return !redis.call({"ACL", "LOG"}).elements.empty(); }));
  write_file(path, "two \n\r\n");
  EXPECT_TRUE(renews(own));
  redis.call({"DEL", "wanted"});
  EXPECT_TRUE(waiter.get());
}

TEST(password_file, with_a_relative_path_is_the_same_file_after_a_chdir) {
  const server redis;
  set_password(redis, "right");
  const temp_dir first;
  const temp_dir second;
  write_file(first.file("password"), "right");
  write_file(second.file("password"), "wrong");

  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(first.file(""));
  const client own{"redis://app:@" + redis.address() + "?password_file=password"};
  std::filesystem::current_path(second.file(""));
  EXPECT_NO_THROW(mutex(own, "a").acquire().release());
  std::filesystem::current_path(before);
}

TEST(password_file, that_is_of_no_use_gives_the_reason) {
  const server redis{{.password = "p"}};
  const temp_dir directory;
  const std::string url = redis.address() + "?password_file=";
  const std::string path = directory.file("s3cret");
  EXPECT_THAT(first_try(url + path), fails_with(errc::authentication, "No such file"));
  EXPECT_THAT(message_of(first_try(url + path)), Not(HasSubstr("s3cret")));
  EXPECT_THAT(first_try(url + directory.path()), fails_with(errc::authentication, "directory"));
  write_file(path, "\n");
  EXPECT_THAT(first_try(url + path), fails_with(errc::authentication, "empty"));
  write_file(path, "wrong");
  EXPECT_THAT(first_try(url + path), fails_with(errc::authentication, "password_file"));
  std::filesystem::resize_file(path, std::size_t{100} << 20U);
  EXPECT_THAT(first_try(url + path), fails_with(errc::invalid_argument, "16384 bytes"));
  EXPECT_THAT(first_try("redis://app@" + url + path), fails_with(errc::invalid_argument, "user:@"));
}

TEST(password_file, of_one_redlock_node_is_not_sent_to_another) {
  const server first{{.password = "one"}};
  const server second{{.password = "two"}};
  const temp_dir directory;
  write_file(directory.file("first"), "one");
  const std::vector<std::string> urls{first.address() + "?password_file=" + directory.file("first"),
                                      second.url()};
  EXPECT_TRUE(mutex(quorum(urls, relaxed()), "a").try_acquire());
}

TEST(credentials, are_asked_for_once_more_after_a_refusal) {
  const server redis;
  set_password(redis, "right");
  std::vector<std::string> asked;
  const auto wrong_at_first = [&](std::size_t times) {
    asked.clear();
    return with_credentials([&asked, times](std::string_view address) {
      asked.emplace_back(address);
      return credentials{"app", asked.size() > times ? "right" : "wrong"};
    });
  };
  EXPECT_TRUE(first_try(redis.url(), wrong_at_first(1))());
  EXPECT_THAT(asked, testing::ElementsAre(redis.address(), redis.address()));
  EXPECT_THAT(first_try(redis.url(), wrong_at_first(2)),
              fails_with(errc::authentication, "credentials"));
  EXPECT_EQ(asked.size(), 2U);
}

TEST(credentials, serve_the_data_servers_of_every_deployment_one_call_at_a_time) {
  for (const topology shape : {topology::sentinel, topology::cluster, topology::redlock}) {
    const deployment servers{{.shape = shape, .sentinels = 1, .password = "p"}};
    std::atomic<int> inside = 0;
    client_options options = relaxed();
    options.credentials = [&](std::string_view /*address*/) {
      EXPECT_EQ(++inside, 1);
      std::this_thread::sleep_for(2ms);
      --inside;
      return credentials{.password = "p"};
    };
    std::string url = servers.url();
    url.erase(url.find(":p@"), 3);
    expect_every_kind_works(url, options);
  }
}

TEST(credentials, may_end_their_client_while_other_servers_wait_for_them) {
  const deployment nodes{{.shape = topology::redlock}};
  std::optional<client> own;
  std::atomic<int> calls = 0;
  std::atomic<bool> call_is_over = false;
  std::atomic<bool> has_ended = false;
  own.emplace(nodes.url(), with_credentials([&](std::string_view /*address*/) {
                ++calls;
                EXPECT_TRUE(eventually([&] { return call_is_over.load(); }));
                own.reset();
                has_ended = true;
                return credentials{};
              }));
  EXPECT_THAT([&] { return mutex(*own, "a").try_acquire_for(1ms); },
              fails_with(errc::unavailable, ""));
  call_is_over = true;
  EXPECT_TRUE(eventually([&] { return has_ended.load(); }));
  EXPECT_EQ(calls, 1);
}

TEST(credentials, that_hang_or_throw_delay_no_renewal_and_are_reported) {
  const server redis;
  set_password(redis, "p");
  const event_log events;
  std::atomic<int> calls = 0;
  std::atomic<bool> may_return = false;
  const auto provider = [&](std::string_view /*address*/) {
    if (++calls == 1) {
      return credentials{"app", "p", 200ms};
    }
    static_cast<void>(eventually([&] { return may_return.load(); }));
    throw std::runtime_error{"the token service is down"};
  };
  const client own{redis.url(), with_credentials(provider, events)};
  const lease held = mutex{own, "a", {.ttl = 1500ms}}.acquire();
  ASSERT_TRUE(eventually([&] { return calls == 2; }));
  EXPECT_TRUE(renews(own));
  EXPECT_EQ(calls, 2);
  may_return = true;
  EXPECT_THAT(events.first(event_type::error).detail, HasSubstr("the token service is down"));
  EXPECT_TRUE(renews(own));
  EXPECT_GT(calls, 2);
  EXPECT_EQ(events.of(event_type::error).size(), 1U);
  EXPECT_THAT(first_try(redis.url(), with_credentials(provider)),
              fails_with(errc::unavailable, "the token service is down"));
}

TEST(credentials, that_have_not_expired_serve_while_the_next_cannot_be_had) {
  const server redis;
  set_password(redis, "p");
  int calls = 0;
  const client own{redis.url(), with_credentials([&](std::string_view /*address*/) {
                     return ++calls == 1 ? credentials{"app", "p", 1h}
                                         : throw std::runtime_error{"down"};
                   })};
  const lease held = mutex{own, "a", {.ttl = 1500ms}}.acquire();
  cut_connections(redis);
  EXPECT_TRUE(renews(own));
}

#ifdef __GLIBC__

TEST(at_the_thread_limit, a_lookup_a_login_and_a_new_client_give_our_error) {
  const server redis;
  const host_name name{"redis.invalid", {redis.port()}};
  process child = process::fork([&] {
    mutex by_name{client{"redis.invalid"}, "a"};
    mutex with_login{client{redis.url("password_file=/dev/null")}, "a"};
    // No stack of this size can be had, so no thread can start.
    pthread_attr_t impossible;
    ::pthread_attr_init(&impossible);
    ::pthread_attr_setstacksize(&impossible, std::size_t{1} << 60U);
    ::pthread_setattr_default_np(&impossible);
    std::cout << message_of([&] { return by_name.try_lock(); }) << '\n'
              << message_of([&] { return with_login.try_lock(); }) << '\n'
              << message_of([&] { return client{redis.url()}; }) << std::flush;
    return 0;
  });
  EXPECT_EQ(child.wait(), 0) << child.errors();
  EXPECT_THAT(child.output(),
              testing::MatchesRegex(".*resolve.*start a thread.*\n"
                                    ".*login.*start a thread.*\n.*start a thread.*"));
}

#endif

/// Issues tokens that last two seconds, and closes a connection whose token has expired.
class token_service {
 public:
  explicit token_service(const server& redis) : port_{redis.port()} {}

  static credentials issue() {
    const auto expiry = (clock::now() + 2s).time_since_epoch().count();
    return {"app", std::to_string(expiry), 2s};
  }

  std::atomic<int> expired = 0;
  std::atomic<int> logins_on_open_connections = 0;
  [[nodiscard]] std::string address() const { return front_.address(); }

 private:
  answer respond(const words& line, command_proxy::session& session) {
    thread_local clock::time_point expiry;
    if (line[0] == "AUTH") {
      logins_on_open_connections += session.servers.empty() ? 0 : 1;
      expiry = clock::time_point{clock::duration{std::stoll(line[2])}};
    }
    if (clock::now() > expiry) {
      ++expired;
      session.hang_up = true;
      return error_answer("WRONGPASS the token has expired");
    }
    return line[0] == "AUTH" ? text_answer("OK") : session.forward(port_, line);
  }

  int port_;
  command_proxy front_{[this](const words& line, auto& session) { return respond(line, session); }};
};

TEST(credentials, that_expire_keep_holds_and_waits_through_cut_connections) {
  const server redis;
  const token_service service{redis};
  std::atomic<int> issued = 0;
  const client own{service.address(), with_credentials([&](std::string_view /*address*/) {
                     ++issued;
                     return token_service::issue();
                   })};
  const lease held = mutex{own, "held", {.ttl = 3s}}.acquire();
  redis.call({"SET", "wanted", "x"});
  mutex wanted{own, "wanted"};
  auto waiter = wait_for(wanted);
  for (const int renewals : {3, 4, 5}) {
    ASSERT_TRUE(eventually([&] { return service.logins_on_open_connections >= renewals; }));
    cut_connections(redis);
  }
  EXPECT_TRUE(renews(own, 1));
  EXPECT_TRUE(eventually([&] { return redis.info("pubsub_channels") == "1"; }));
  redis.call({"DEL", "wanted"});
  EXPECT_TRUE(waiter.get());
  EXPECT_EQ(service.expired, 0);
  EXPECT_LT(issued, 40);
}

TEST(credentials, that_the_server_refuses_on_an_open_connection_are_reported) {
  const server redis;
  set_password(redis, "p");
  const event_log events;
  int calls = 0;
  const auto provider = [&](std::string_view /*address*/) {
    return credentials{"app", ++calls == 2 ? "s3cret" : "p", 200ms};
  };
  const client own{redis.url(), with_credentials(provider, events)};
  const lease held = mutex{own, "a"}.acquire();
  EXPECT_THAT(events.first(event_type::error).detail,
              AllOf(HasSubstr("refused"), Not(HasSubstr("s3cret"))));
  EXPECT_TRUE(eventually([&] { return redis.calls("auth") >= 3; }));
  EXPECT_THAT(events.of(event_type::disconnected), IsEmpty());
}

TEST(slow_credentials, do_not_hold_up_a_new_connection_while_the_last_login_is_valid) {
  const server redis{{.password = "p"}};
  std::atomic<int> calls = 0;
  std::shared_future<void> test_ends;
  client_options options{.connect_timeout = 8 * patience, .io_timeout = patience};
  options.credentials = [&](std::string_view) {
    if (++calls > 1) {
      test_ends.wait();
    }
    return credentials{"default", "p", 1h};
  };
  mutex lock{client{"redis://" + redis.address(), options}, "a"};
  std::promise<void> running;
  test_ends = running.get_future();
  const lease held = lock.acquire();
  cut_connections(redis);
  EXPECT_TRUE(held.verify());
}

TEST(credentials, that_are_empty_are_not_sent_when_they_are_renewed) {
  const server redis;
  std::atomic<int> calls = 0;
  const auto empty = [&](std::string_view) {
    ++calls;
    return credentials{.expires_in = 100ms};
  };
  const lease held = mutex{client{redis.url(), with_credentials(empty)}, "a"}.acquire();
  ASSERT_TRUE(eventually([&] { return calls > 3; }));
  EXPECT_EQ(redis.calls("auth"), 0);
}

TEST(slow_credentials, with_no_expiry_replace_the_last_login_but_cut_no_subscription) {
  const server redis;
  set_password(redis, "p");
  std::atomic<int> calls = 0;
  std::shared_future<void> reconnected;
  client_options options = relaxed();
  options.credentials = [&](std::string_view) {
    if (++calls == 1) {
      return credentials{"default", "any"};
    }
    reconnected.wait();
    return credentials{"app", "p"};
  };
  const client own{"redis://" + redis.address(), options};
  std::promise<void> verified;
  reconnected = verified.get_future();
  const lease held = mutex{own, "held"}.acquire();
  redis.call({"SET", "wanted", "x"});
  mutex wanted{own, "wanted"};
  auto waiter = wait_for(wanted);
  const auto subscribed = [&] { return redis.info("pubsub_channels") == "1"; };
  EXPECT_TRUE(eventually(subscribed));
  cut_connections(redis);
  EXPECT_TRUE(held.verify() && eventually(subscribed));
  const auto subscriptions = redis.calls("subscribe");
  verified.set_value();
  EXPECT_TRUE(eventually(
      [&] { return redis.call({"CLIENT", "LIST"}).text.find("user=app") != std::string::npos; }));
  redis.call({"DEL", "wanted"});
  EXPECT_TRUE(waiter.get());
  EXPECT_EQ(redis.calls("subscribe"), subscriptions);
}

}  // namespace
}  // namespace redlatch::test
