// `client.check()`.

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

using testing::ElementsAre;

/// Each finding as one line.
std::vector<std::string> check(const std::string& url) {
  std::vector<std::string> lines;
  for (const finding& each : client{url, relaxed()}.check()) {
    lines.push_back(std::string{to_string(each.severity)} + " " + each.server + " " + each.text);
  }
  return lines;
}

auto says(const std::string& level, const std::string& address, const std::string& remedy) {
  return AllOf(testing::StartsWith(level + " " + address + " "), HasSubstr(remedy));
}

TEST(check, finds_nothing_and_leaves_nothing_on_sound_deployments) {
  for (const topology shape :
       {topology::single, topology::sentinel, topology::cluster, topology::redlock}) {
    deployment servers{{.shape = shape, .sentinels = 1, .password = "p"}};
    EXPECT_THAT(check(servers.url("min_replicas=" + std::to_string(servers.options().replicas))),
                IsEmpty());
    EXPECT_THAT(servers.keys(), IsEmpty());
  }
}

TEST(check, names_the_cluster_master_that_evicts_or_is_down) {
  deployment nodes{{.shape = topology::cluster, .config = {"cluster-require-full-coverage no"}}};
  const server& evicting = nodes.servers()[1];
  evicting.call({"CONFIG", "SET", "maxmemory-policy", "volatile-lru"});
  EXPECT_THAT(check(nodes.url()), ElementsAre(says("warning", evicting.address(), "noeviction")));
  evicting.call({"CONFIG", "SET", "maxmemory", "64mb"});
  EXPECT_THAT(check(nodes.url()), ElementsAre(says("error", evicting.address(), "noeviction")));
  nodes.servers()[2].kill();
  EXPECT_THAT(check(nodes.url()),
              testing::Contains(says("error", nodes.servers()[2].address(), "cannot be reached")));
}

TEST(check, compares_the_replicas_with_min_replicas) {
  deployment pair{{.replicas = 1}};
  const std::string master = pair.servers()[0].address();
  EXPECT_THAT(check(pair.url()), ElementsAre(says("warning", master, "set min_replicas=1")));
  EXPECT_THAT(check(pair.url("min_replicas=2")),
              ElementsAre(says("error", master, "add replicas")));
  pair.call_all({"ACL", "SETUSER", "default", "-wait"});
  EXPECT_THAT(check(pair.url("min_replicas=1")), ElementsAre(says("error", master, "+wait")));
}

/// Stands before a server, and shows its clock as two seconds ahead.
command_proxy::handler with_fast_clock(const server& redis) {
  return [&redis](const words& line, command_proxy::session& session) {
    answer said = session.forward(redis.port(), line);
    if (line[0] == "TIME" && !said.is_error()) {
      said.elements.at(0).text = std::to_string(std::stoll(said.elements[0].text) + 2);
    }
    return said;
  };
}

TEST(check, compares_a_replica_s_clock_with_clock_offset) {
  const server master;
  const server replica;
  const command_proxy fast{with_fast_clock(replica)};
  replica.call({"CONFIG", "SET", "replica-announce-port", std::to_string(fast.port())});
  replica.call({"REPLICAOF", "127.0.0.1", std::to_string(master.port())});
  ASSERT_TRUE(
      eventually([&] { return master.info("slave0").find("online") != std::string::npos; }));
  EXPECT_THAT(check(master.url("min_replicas=1")),
              ElementsAre(says("error", fast.address(), "set clock_offset=2")));
  EXPECT_THAT(check(master.url("min_replicas=1&clock_offset=2s")), IsEmpty());
  replica.call({"ACL", "SETUSER", "default", "-time"});
  const client own{master.url("min_replicas=1"), relaxed()};
  EXPECT_THAT(own.check(), ElementsAre(testing::Field(&finding::severity, severity::unknown)));
}

TEST(check, looks_at_each_redlock_node) {
  const server sound;
  const server other;
  const command_proxy fast{with_fast_clock(other)};
  const proxy twin{sound.port()};
  const reserved_port nobody;
  const std::string start = "redis+redlock://" + sound.address() + ",";
  EXPECT_THAT(
      check(start + fast.address() + "," + nobody.address()),
      testing::UnorderedElementsAre(says("warning", fast.address(), "clock"),
                                    says("warning", nobody.address(), "cannot be reached")));
  EXPECT_THAT(check(start + nobody.address()),
              ElementsAre(says("error", nobody.address(), "reached")));
  EXPECT_THAT(check(start + twin.address()), ElementsAre(HasSubstr("the same server")));
  other.call({"ACL", "SETUSER", "default", "-info"});
  EXPECT_THAT(check(start + other.address()),
              ElementsAre(says("error", other.address(), "restart_guard"),
                          says("unknown", other.address(), "+info")));
}

TEST(check, names_what_the_acl_denies) {
  const server redis;
  const auto without = [&](const std::string& rule, const std::string& query = {}) {
    redis.call({"ACL", "SETUSER", "app", "reset", "on", ">p", "~*", "&*", "+@all", rule});
    return check("redis://app:p@" + redis.address() + query);
  };
  const std::string at = redis.address();
  EXPECT_THAT(without("-@scripting"), ElementsAre(says("error", at, "scripting=false")));
  EXPECT_THAT(without("-evalsha"), ElementsAre(says("error", at, "EVALSHA")));
  EXPECT_THAT(without("-@scripting", "?scripting=false"), IsEmpty());
  for (const char* rule : {"-watch", "-multi", "-exec"}) {
    EXPECT_THAT(without(rule, "?scripting=false"), ElementsAre(says("error", at, "transactions")));
  }
  EXPECT_THAT(without("-zadd"), ElementsAre(says("error", at, "allow +zadd")));
  EXPECT_THAT(without("resetkeys"), ElementsAre(says("error", at, "cannot be written")));
  EXPECT_THAT(without("resetchannels"), ElementsAre(says("warning", at, "&*")));
  EXPECT_THAT(without("-publish"), ElementsAre(says("warning", at, "waiters poll")));
  EXPECT_THAT(without("-info"), ElementsAre(says("unknown", at, "+info")));
}

TEST(check, sees_sharding_and_proxies) {
  const sharded_database database;
  EXPECT_THAT(check(database.address()),
              ElementsAre(says("warning", database.address(), "sharded")));
  EXPECT_THAT(check(database.address() + "?key_prefix={locks}"), IsEmpty());
  const server one;
  const server two;
  const twemproxy front{{&one, &two}, "  hash: md5\n"};
  EXPECT_THAT(check(front.address()),
              ElementsAre(says("warning", front.address(), "a proxy spreads"),
                          says("warning", front.address(), "waiters poll"),
                          says("unknown", front.address(), "proxy")));
}

TEST(check, throws_if_no_server_lets_it_in) {
  const server redis{{.password = "p"}};
  const reserved_port nobody;
  EXPECT_THAT([&] { return check(redis.address()); }, fails_with(errc::authentication, "password"));
  for (const char* scheme : {"redis://", "redis+cluster://"}) {
    EXPECT_THAT([&] { return check(scheme + nobody.address()); },
                fails_with(errc::unavailable, nobody.address()));
  }
  std::promise<std::size_t> count;
  client{redis.url(), relaxed()}.async_check().start(
      [&](const std::exception_ptr& thrown, const std::vector<finding>& found) {
        count.set_value(thrown ? 99 : found.size());
      });
  EXPECT_EQ(count.get_future().get(), 0U);
}

}  // namespace
}  // namespace redlatch::test
