#include "driver.hpp"
#include "support/deployment.hpp"
#include "support/net.hpp"

namespace redlatch::test {
namespace {

using namespace std::chrono_literals;

/// Retries a write through an outage, as the engine does.
bool write_lands(driver& client, const std::string& key, int slot = -1) {
  return eventually([&] { return client.call({"SET", key, "v"}, slot, 1s).text == "OK"; });
}

/// A Sentinel that names `master`, and that fails over only when told to.
server lone_sentinel(const server& master, const std::string& password = {}) {
  return server{
      {.config = {"sentinel monitor main 127.0.0.1 " + std::to_string(master.port()) + " 2"},
       .password = password,
       .mode = server_mode::sentinel}};
}

TEST(net_sentinel, says_what_to_use_instead) {
  const server master;
  const server sentinel = lone_sentinel(master);
  const reserved_port nobody;
  expect_refusal(sentinel.address(), errc::invalid_argument, "use a redis+sentinel://");
  expect_refusal("redis+sentinel://" + master.address() + "/main", errc::invalid_argument,
                 "is not a Sentinel");
  expect_refusal("redis+sentinel://" + nobody.address() + "," + sentinel.address() + "/other",
                 errc::invalid_argument, "no master named 'other'");
  expect_refusal("redis+sentinel://" + sentinel.address() + "/other?wait_for_server=true",
                 errc::unavailable, "no master named 'other'");
  expect_refusal("redis+sentinel://" + nobody.address() + "/main", errc::unavailable,
                 nobody.address());
  expect_refusal("redis+cluster://" + master.address(), errc::invalid_argument, "use a redis://");

  driver client{"redis+sentinel://" + sentinel.address() + "/main"};
  EXPECT_EQ(client.call({"PING"}).text, "PONG");
  sentinel.call({"SENTINEL", "REMOVE", "main"});
  master.call({"CLIENT", "KILL", "TYPE", "normal"});
  client.await(notice_type::disconnected);
  expect_failure(client.call({"PING"}), reply_type::not_sent, errc::unavailable, "no master named");
}

TEST(net_sentinel, passes_a_frozen_sentinel_and_uses_separate_passwords) {
  const server master{{.password = "data"}};
  server frozen = lone_sentinel(master);
  const server sentinel = lone_sentinel(master, "watch");
  const std::string start = "redis+sentinel://:data@";
  expect_refusal(start + sentinel.address() + "/main", errc::authentication, "sentinel_password");
  frozen.freeze();
  driver client{start + frozen.address() + "," + sentinel.address() +
                "/main/2?sentinel_password=watch"};
  EXPECT_EQ(client.call({"SET", "k", "v"}, -1, patience / 2).text, "OK");
  EXPECT_THAT(master.info("db2"), testing::StartsWith("keys=1"));
}

TEST(net_sentinel, asks_again_after_losing_its_sentinel) {
  const server old_master;
  const server new_master;
  server first = lone_sentinel(old_master);
  const server second = lone_sentinel(new_master);
  driver client{"redis+sentinel://" + first.address() + "," + second.address() + "/main"};
  client.connection.subscribe("news", -1);
  client.await(notice_type::subscribed);
  ASSERT_TRUE(client.run_beside([&] { return has_listener(first) || has_listener(second); }));
  first.kill();
  EXPECT_TRUE(client.run_beside([&] { return new_master.call({"PUBLISH", "news", ""}).integer; }));
  client.call({"SET", "k", "v"});
  EXPECT_EQ(new_master.keys().size(), 1U);
}

TEST(net_sentinel, keeps_asking_if_it_may_not_listen) {
  const server old_master;
  const server new_master;
  const server sentinel = lone_sentinel(old_master);
  sentinel.call({"ACL", "SETUSER", "default", "resetchannels"});
  driver client{"redis+sentinel://" + sentinel.address() + "/main"};
  EXPECT_EQ(client.call({"SET", "k", "v"}).text, "OK");
  ASSERT_TRUE(client.run_beside([&] { return !sentinel.call({"ACL", "LOG"}).elements.empty(); }));
  sentinel.call({"SENTINEL", "REMOVE", "main"});
  sentinel.call(
      {"SENTINEL", "MONITOR", "main", "127.0.0.1", std::to_string(new_master.port()), "1"});
  EXPECT_TRUE(eventually([&] { return client.call({"GET", "k"}).type == reply_type::nil; }));
}

TEST(net_sentinel, leaves_a_live_master_as_soon_as_it_is_replaced) {
  deployment group{{.shape = topology::sentinel, .sentinels = 1}};
  const server& old_master = group.master_of();
  driver client{group.url()};
  client.connection.subscribe("news", -1);
  client.await(notice_type::subscribed);
  request& in_flight = client.submit({{"BLPOP", "list", "0"}}, -1, 4 * patience);
  ASSERT_TRUE(client.run_beside([&] {
    return has_listener(group.sentinels()[0]) && old_master.info("blocked_clients") == "1";
  }));
  const server& new_master = group.failover();
  expect_failure(client.finish(in_flight).at(0), reply_type::unknown, errc::unavailable,
                 old_master.address());
  EXPECT_EQ(client.call({"SET", "k", "v"}).text, "OK");
  EXPECT_EQ(new_master.keys().size(), 1U);
  client.await(notice_type::subscribed);
  EXPECT_EQ(new_master.call({"PUBLISH", "news", ""}).integer, 1);
}

#ifdef REDLATCH_TLS

TEST(net_tls, reaches_servers_through_sentinel_and_cluster) {
  for (const topology shape : {topology::sentinel, topology::cluster}) {
    deployment group{{.shape = shape, .sentinels = 1, .tls = true, .password = "p"}};
    EXPECT_EQ(driver{group.url()}.call({"SET", "k", "v"}).text, "OK");
    EXPECT_EQ(group.keys().size(), 1U);
  }
}

#endif

class net_cluster : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    shared() = std::make_unique<deployment>(deployment_options{.shape = topology::cluster});
  }
  static void TearDownTestSuite() { shared().reset(); }
  static std::unique_ptr<deployment>& shared() {
    static std::unique_ptr<deployment> instance;
    return instance;
  }

  deployment& nodes = *shared();
  driver client{nodes.url()};
};

int slot_of(deployment& nodes, const std::string& key) {
  return static_cast<int>(nodes.masters().at(0)->call({"CLUSTER", "KEYSLOT", key}).integer);
}

TEST_F(net_cluster, routes_by_slot_from_any_live_seed) {
  expect_refusal(nodes.servers()[0].address(), errc::invalid_argument, "use a redis+cluster://");
  const reserved_port nobody;
  driver seeded{nodes.url_through({nobody.address(), nodes.servers()[1].address()})};
  nodes.call_all({"CONFIG", "RESETSTAT"});
  for (const std::string key : {"a", "b", "c"}) {
    EXPECT_EQ(seeded.call({"SET", key, "v"}, slot_of(nodes, key)).text, "OK");
  }
  for (const server& node : nodes.servers()) {
    EXPECT_EQ(node.info("errorstat_MOVED"), "");
  }
  EXPECT_TRUE(seeded.connection.sharded());
  EXPECT_EQ(seeded.connection.shards().size(), 3U);
  EXPECT_EQ(seeded.call({"PING"}).text, "PONG");
}

TEST_F(net_cluster, follows_a_slot_that_moves) {
  const std::string key = "moving";
  const int slot = slot_of(nodes, key);
  client.call({"SET", key, "v"}, slot);
  const server& target = nodes.begin_migration(key);
  nodes.migrate_key(key, target);
  const auto& asked = client.finish(client.submit({{"GET", key}, {"WAIT", "0", "1"}}, slot));
  ASSERT_EQ(asked.size(), 2U);
  EXPECT_EQ(asked[0].text, "v");
  EXPECT_EQ(asked[1].type, reply_type::integer);
  const auto& watched = client.finish(submit_transaction(client, key, slot));
  ASSERT_EQ(watched.size(), 5U);
  EXPECT_EQ(watched[4].elements.at(0).text, "OK");
  nodes.finish_migration(key, target);
  EXPECT_EQ(client.call({"GET", key}, slot).text, "v+");
}

TEST_F(net_cluster, gives_up_on_endless_redirects) {
  const std::string key = "looping";
  const std::string slot = std::to_string(slot_of(nodes, key));
  const server& source = nodes.master_of(key);
  nodes.begin_migration(key).call({"CLUSTER", "SETSLOT", slot, "STABLE"});
  expect_failure(client.call({"GET", key}, std::stoi(slot)), reply_type::not_sent,
                 errc::unavailable, "redirect");
  source.call({"CLUSTER", "SETSLOT", slot, "STABLE"});
}

TEST_F(net_cluster, moves_a_subscription_with_its_slot) {
  const std::string channel = "channel";
  const bool sharded = !nodes.master_of(channel).try_call({"SPUBLISH", channel, ""}).is_error();
  const notice_type confirmed = sharded ? notice_type::ssubscribed : notice_type::subscribed;
  client.connection.subscribe(channel, slot_of(nodes, channel));
  client.await(confirmed);
  const server& target = nodes.begin_migration(channel);
  nodes.finish_migration(channel, target);
  if (sharded) {
    client.await(notice_type::unsubscribed);
    client.await(confirmed);
  }
  target.call({sharded ? "SPUBLISH" : "PUBLISH", channel, "hello"});
  EXPECT_EQ(client.await(notice_type::message).text, "hello");
}

TEST(net_cluster_failover, replaces_a_frozen_master_and_serves_the_others_meanwhile) {
  deployment nodes{
      {.shape = topology::cluster, .replicas = 1, .config = {"cluster-require-full-coverage no"}}};
  driver client{nodes.url()};
  const int frozen_slot = slot_of(nodes, "b");
  const int other_slot = slot_of(nodes, "a");
  ASSERT_TRUE(write_lands(client, "b", frozen_slot));
  nodes.master_of("b").freeze();
  const request& stuck = client.submit({{"GET", "b"}}, frozen_slot);
  EXPECT_TRUE(write_lands(client, "a", other_slot));
  EXPECT_TRUE(stuck.replies.empty());
  const server& promoted = nodes.failover("b");
  EXPECT_TRUE(write_lands(client, "{b}2", frozen_slot));
  EXPECT_EQ(promoted.keys("{b}2").size(), 1U);
}

}  // namespace
}  // namespace redlatch::test
