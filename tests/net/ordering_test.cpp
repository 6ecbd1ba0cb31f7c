// What shares a WAIT, what may not overtake what, and what may not hold others up.

#include <atomic>
#include <future>

#include "driver.hpp"
#include "support/command_proxy.hpp"
#include "support/deployment.hpp"
#include "support/proxy.hpp"

namespace redlatch::test {
namespace {

using namespace std::chrono_literals;

request& submit_replicated(driver& client, const std::string& key, const char* timeout = "10000",
                           clock::duration limit = patience) {
  return client.submit({{"SET", key, "v"}, {"WAIT", "1", timeout}}, -1, limit);
}

class net_wait : public testing::Test {
 protected:
  deployment servers{{.replicas = 1}};
  server& master = servers.servers()[0];
  server& replica = servers.servers()[1];
  driver client{servers.url()};
};

TEST_F(net_wait, is_shared_by_the_requests_that_come_while_one_blocks) {
  client.finish(submit_replicated(client, "first"));
  master.reset_calls();
  replica.freeze();
  std::vector<request*> batches;
  for (int index = 0; index < 50; ++index) {
    batches.push_back(&submit_replicated(client, std::to_string(index)));
    client.step(clock::now());
  }
  EXPECT_EQ(client.results.finished.size(), 1U);
  replica.thaw();
  for (request* each : batches) {
    EXPECT_EQ(client.finish(*each).at(1).integer, 1);
  }
  EXPECT_EQ(master.calls("wait"), 2);
}

TEST(net_wait_order, never_counts_for_a_write_that_came_after_it) {
  std::atomic<int> writes = 0;
  const command_proxy counting{[&](const words& line, auto& /*session*/) {
    writes += line[0] == "SET" ? 1 : 0;
    return line[0] == "HELLO" ? error_answer("ERR unknown command")
                              : answer{.type = answer::kind::integer, .integer = writes};
  }};
  driver client{counting.address()};
  std::vector<request*> batches;
  for (int index = 0; index < 300; ++index) {
    batches.push_back(&submit_replicated(client, "k"));
    client.step(clock::now());
  }
  for (request* each : batches) {
    const std::vector<reply>& replies = client.finish(*each);
    EXPECT_GE(replies.at(1).integer, replies.at(0).integer);
  }
}

TEST_F(net_wait, outlasts_an_impatient_request_and_keeps_its_link) {
  client.finish(submit_replicated(client, "first"));
  replica.freeze();
  request& renewal = submit_replicated(client, "renewal");
  request& beside = submit_replicated(client, "beside", "50", 100ms);
  EXPECT_FALSE(client.finish(beside).at(1).answered());
  EXPECT_FALSE(client.finish(submit_replicated(client, "behind", "50", 100ms)).at(0).answered());
  replica.thaw();
  EXPECT_EQ(client.finish(renewal).at(1).integer, 1);
  EXPECT_EQ(client.count(notice_type::disconnected), 0);
}

TEST_F(net_wait, is_unknown_for_all_when_the_link_is_cut) {
  client.finish(submit_replicated(client, "first"));
  replica.freeze();
  request& one = submit_replicated(client, "one");
  request& two = submit_replicated(client, "two");
  ASSERT_TRUE(client.run_beside([&] { return two.replies.size() == 1; }));
  master.call({"CLIENT", "KILL", "TYPE", "normal"});
  for (request* each : {&one, &two}) {
    EXPECT_EQ(client.finish(*each).at(0).text, "OK");
    EXPECT_EQ(each->replies.at(1).type, reply_type::unknown);
  }
}

/// Sends an acquire that is held up on its way, until it times out.
void give_up_on_acquire(driver& client, proxy& network) {
  client.call({"PING"});
  const long long before = network.requests();
  network.delay_requests(1h);
  request acquire{.commands = {{"SET", "k", "token"}},
                  .deadline = clock::now() + 200ms,
                  .leaves_token = true,
                  .answer_time = 200ms};
  client.connection.submit(acquire);
  EXPECT_EQ(client.finish(acquire).at(0).type, reply_type::unknown);
  // A request gets its delay when the proxy reads it.
  EXPECT_TRUE(eventually([&] { return network.requests() > before; }));
  network.delay_requests(0s);
}

TEST(net_late_acquire, is_followed_by_its_release) {
  for (const bool transaction : {false, true}) {
    const server redis;
    proxy network{redis.port()};
    driver client{network.url()};
    give_up_on_acquire(client, network);
    request release{.commands = {{transaction ? "WATCH" : "DEL", "k"}},
                    .deadline = clock::now() + patience,
                    .removes_late_token = true};
    if (transaction) {
      release.follow_up = [](std::span<const reply> /*seen*/) {
        return std::vector<command>{{"MULTI"}, {"DEL", "k"}, {"EXEC"}};
      };
    }
    client.connection.submit(release);
    EXPECT_TRUE(client.finish(release).back().answered());
    EXPECT_EQ(redis.calls("set"), 0);
    network.heal();
    EXPECT_TRUE(client.run_beside([&] { return redis.calls("set") == 1 && redis.keys().empty(); }));
  }
}

TEST(net_late_acquire, is_followed_by_its_release_after_one_of_another_token) {
  const server redis;
  proxy network{redis.port()};
  std::list<request> releases;
  driver client{network.url()};
  give_up_on_acquire(client, network);
  for (const std::string token : {"another", "token"}) {
    const auto delete_if_own = [token](std::span<const reply> seen) {
      return seen[1].text == token ? std::vector<command>{{"MULTI"}, {"DEL", "k"}, {"EXEC"}}
                                   : std::vector<command>{{"UNWATCH"}};
    };
    client.connection.submit(
        releases.emplace_back(request{.commands = {{"WATCH", "k"}, {"GET", "k"}},
                                      .deadline = clock::now() + patience,
                                      .follow_up = delete_if_own,
                                      .removes_late_token = true}));
    client.finish(releases.back());
  }
  network.heal();
  EXPECT_TRUE(client.run_beside([&] { return redis.calls("set") == 1 && redis.keys().empty(); }));
}

TEST(net_late_acquire, keeps_its_connection_only_until_it_has_arrived) {
  const server redis;
  proxy network{redis.port()};
  driver client{network.url("io_timeout=100ms")};
  give_up_on_acquire(client, network);
  EXPECT_EQ(client.call({"PING"}).text, "PONG");
  EXPECT_EQ(network.open_connections(), 2);
  network.heal();
  EXPECT_TRUE(client.run_beside([&] { return network.open_connections() == 1; }));
}

TEST(net_late_acquire, is_not_followed_by_the_releases_that_begin_after_it_has_arrived) {
  const server redis;
  proxy network{redis.port()};
  std::list<request> releases;
  driver client{network.url("io_timeout=500ms")};
  give_up_on_acquire(client, network);
  EXPECT_EQ(client.call({"PING"}).text, "PONG");
  network.heal();
  // So the old connection always owes a reply, for as long as it gets copies.
  network.delay_replies(100ms);
  EXPECT_TRUE(client.run_beside([&] {
    client.connection.submit(
        releases.emplace_back(request{.commands = {{"DEL", std::to_string(releases.size())}},
                                      .deadline = clock::now() + patience,
                                      .removes_late_token = true}));
    return network.open_connections() == 1;
  }));
  EXPECT_LT(releases.size(), 4096U) << "only the limit on copies ended them";
}

TEST(net_late_acquire, that_is_redirected_is_followed_by_its_release) {
  deployment nodes{{.shape = topology::cluster}};
  const server& source = nodes.master_of("k");
  const auto slot = static_cast<int>(source.call({"CLUSTER", "KEYSLOT", "k"}).integer);
  driver client{nodes.url()};
  client.connection.subscribe("k", slot);
  client.call({"GET", "k"}, slot);
  ASSERT_TRUE(client.run_until([&] {
    return client.count(notice_type::ssubscribed) + client.count(notice_type::subscribed) == 1;
  }));
  // This holds the connection, until the client has learnt of the move through its subscription.
  client.submit({{"WAIT", "1", "0"}}, slot);
  const server& target = nodes.begin_migration("k");
  request acquire{.commands = {{"SET", "k", "token"}},
                  .deadline = clock::now() + patience,
                  .slot = slot,
                  .leaves_token = true};
  client.connection.submit(acquire);
  ASSERT_TRUE(client.run_beside([&] { return source.info("blocked_clients") == "1"; }));
  nodes.finish_migration("k", target);
  source.call({"CLIENT", "KILL", "TYPE", "pubsub"});
  ASSERT_TRUE(client.run_beside(
      [&] { return target.call({"CLIENT", "LIST"}).text.find("flags=P") != std::string::npos; }));

  request release{.commands = {{"DEL", "k"}},
                  .deadline = clock::now() + patience,
                  .slot = slot,
                  .removes_late_token = true};
  client.connection.submit(release);
  client.step(clock::now());
  const std::string clients = source.call({"CLIENT", "LIST"}).text;
  const std::size_t id = clients.rfind("\nid=", clients.find("cmd=wait")) + 4;
  source.call({"CLIENT", "UNBLOCK", std::to_string(std::stoll(clients.substr(id)))});
  EXPECT_EQ(client.finish(acquire).at(0).text, "OK");
  EXPECT_EQ(client.finish(release).at(0).integer, 1);
}

TEST(net_full_socket, is_left_although_it_has_answered_since_the_last_write) {
  const server redis;
  std::future<void> test_ends;
  const command_proxy path{[&](const words& line, command_proxy::session& session) {
    if (line[0] == "GET") {
      test_ends.wait();
      session.hang_up = true;
    }
    return session.forward(redis.port(), line);
  }};
  std::promise<void> running;
  test_ends = running.get_future();
  driver client{"redis://" + path.address() + "?io_timeout=300ms"};
  client.call({"PING"});
  client.submit({{"PING"}}, -1, 1s);
  client.submit({{"GET", "k"}}, -1, 1s);
  client.finish(client.submit({{"SET", "k", std::string(8U << 20U, 'x')}}, -1, 1s));
  EXPECT_TRUE(eventually([&] { return client.call({"PING"}, -1, 300ms).text == "PONG"; }));
}

}  // namespace
}  // namespace redlatch::test
