// Finding the right server, when Sentinels and slot maps mislead.

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

std::string sentinel_url(const std::vector<const server*>& sentinels) {
  std::string hosts;
  for (const server* each : sentinels) {
    hosts += (hosts.empty() ? "" : ",") + each->address();
  }
  return "redis+sentinel://" + hosts + "/main";
}

// The client waits only 200 ms for the rest once half have answered. With five Sentinels, one is
// outvoted whichever of them are late.
TEST(sentinels, that_name_a_replica_or_a_deposed_master_are_outvoted) {
  deployment pair{{.replicas = 1}};
  const server& master = pair.servers()[0];
  const server deposed;
  const server second = sentinel_for(master);
  const server third = sentinel_for(master);
  const server fourth = sentinel_for(master);
  const server fifth = sentinel_for(master);
  for (const server* wrong : {&std::as_const(pair.servers()[1]), &deposed}) {
    const server first = sentinel_for(*wrong);
    expect_locks_on(master, sentinel_url({&first, &second, &third, &fourth, &fifth}));
  }
}

TEST(sentinels, with_the_newest_epoch_win_unless_it_is_hidden) {
  const server deposed;
  const server master;
  const server first = sentinel_for(deposed, 1);
  const server second = sentinel_for(deposed, 1);
  const server third = sentinel_for(master, 2);
  expect_locks_on(master, sentinel_url({&first, &second, &third}));

  const server hiding = sentinel_for(
      master, 2, "user default on nopass &* -@all +sentinel|get-master-addr-by-name +ping");
  // Any three of these five have a majority for it, so two may answer late.
  const server fourth = sentinel_for(deposed, 1);
  const server fifth = sentinel_for(deposed, 1);
  expect_locks_on(deposed, sentinel_url({&hiding, &first, &second, &fourth, &fifth}));
}

// An answer that was kept for later could be older than a failover.
TEST(sentinels, are_asked_again_if_their_last_answer_led_to_no_connection) {
  const server master;
  const server only = sentinel_for(master);
  const reserved_port nobody;
  master.call({"REPLICAOF", "127.0.0.1", std::to_string(nobody.number())});
  std::atomic<bool> has_failed = false;
  std::atomic<bool> cut_off = false;
  // The client asks once more when it has begun to listen. That must come after its first failure.
  const command_proxy wire{[&](const words& line, command_proxy::session& session) {
    EXPECT_TRUE(line[0] != "SUBSCRIBE" || eventually([&] { return has_failed.load(); }));
    session.hang_up = cut_off;
    return session.hang_up ? std::nullopt : std::optional{session.forward(only.port(), line)};
  }};
  mutex lock{client{"redis+sentinel://" + wire.address() + "/main", relaxed()}, "a"};
  EXPECT_THAT([&] { return lock.try_acquire(); }, fails_with(errc::unavailable, "replica"));
  has_failed = true;
  EXPECT_TRUE(eventually([&] { return master.calls("hello") >= 2; }));
  cut_off = true;
  master.call({"REPLICAOF", "NO", "ONE"});
  EXPECT_THAT([&] { return lock.try_acquire(); }, fails_with(errc::unavailable, wire.address()));
}

// Otherwise a client that makes only short waits, with pauses, would never get a connection.
TEST(sentinels, that_answer_after_the_call_has_ended_still_lead_to_a_connection) {
  const server master;
  server only = sentinel_for(master);
  only.freeze();
  mutex lock{client{sentinel_url({&only}), relaxed()}, "a"};
  EXPECT_THAT([&] { return lock.try_acquire_for(1ms); }, fails_with(errc::unavailable, "deadline"));
  only.thaw();
  EXPECT_TRUE(eventually([&] { return master.calls("hello") == 1; }));
}

TEST(sentinels, are_all_heard_so_one_that_is_cut_off_hides_no_failover) {
  deployment group{{.shape = topology::sentinel, .sentinels = 1}};
  const server& old_master = group.master_of();
  // It answers as a Sentinel that never learns of the failover.
  const command_proxy cut_off{[&](const words& line, command_proxy::session& /*session*/) {
    answer said{.type = answer::kind::array};
    if (line[0] == "SUBSCRIBE") {
      said.elements = {text_answer("subscribe"), text_answer(line[1]), text_answer("1")};
    } else if (line[0] != "SENTINEL") {
      return error_answer("ERR unknown command");
    } else if (line[1] == "master") {
      said.elements = {text_answer("config-epoch"), text_answer("0")};
    } else {
      said.elements = {text_answer("127.0.0.1"), text_answer(std::to_string(old_master.port()))};
    }
    return said;
  }};
  const client own{group.url_through({cut_off.address(), group.sentinels()[0].address()}),
                   relaxed()};
  EXPECT_TRUE(mutex(own, "before").try_acquire());
  const server& new_master = group.failover();
  // The old master is demoted after 8 s at the earliest, which would move any client.
  EXPECT_TRUE(eventually(
      [&] {
        const auto held = mutex{own, "after"}.try_acquire_for(1s);
        return !new_master.keys("after").empty();
      },
      5s));
}

/// A Cluster of one node.
class lone_cluster : public deployment {
 public:
  explicit lone_cluster(std::vector<std::string> config = {})
      : deployment{{.shape = topology::cluster, .masters = 1, .config = std::move(config)}} {}
  server& node() { return servers().front(); }
};

/// Passes commands to whichever node `target` names, and shows itself as that node's address.
class cluster_address {
 public:
  explicit cluster_address(const server& node) : target{node.port()} {}

  std::atomic<int> target;
  command_proxy front{[this](const words& line, command_proxy::session& session) {
    const int port = target;
    session.hang_up = !session.servers.empty() && !session.servers.contains(port);
    if (session.hang_up) {
      return std::optional<answer>{};
    }
    answer said = session.forward(port, line);
    for (std::size_t at = 0; line[0] == "CLUSTER" && at < said.elements.size(); ++at) {
      said.elements[at].elements.at(2).elements.at(1).integer = front.port();
    }
    return std::optional{said};
  }};
};

TEST(another_cluster, at_a_known_address_is_used_only_if_the_url_names_it_by_host_name) {
  auto starting = std::async(std::launch::async, [] { return std::make_unique<lone_cluster>(); });
  lone_cluster ours;
  const auto other = starting.get();
  cluster_address old_address{ours.node()};
  const host_name name{"cluster.invalid", {old_address.front.port()}};
  const std::string url = "redis+cluster://" + old_address.front.address();
  mutex alone{client{url, relaxed()}, "a"};
  mutex with_second_seed{client{url + "," + ours.node().address(), relaxed()}, "b"};
  mutex by_name{client{"redis+cluster://cluster.invalid", relaxed()}, "c"};
  EXPECT_TRUE(alone.try_acquire() && with_second_seed.try_acquire() && by_name.try_acquire());

  old_address.target = other->node().port();
  other->node().reset_calls();
  EXPECT_THAT([&] { return alone.try_acquire(); },
              fails_with(errc::unavailable, "not in the Cluster"));
  const auto held = with_second_seed.try_acquire_for(patience);
  EXPECT_EQ(ours.node().keys("b").size(), 1U);
  EXPECT_EQ(other->node().calls("set"), 0);
  const auto moved = by_name.try_acquire_for(patience);
  EXPECT_EQ(other->node().keys("c").size(), 1U);
}

TEST(cluster_changes, a_lock_whose_shard_was_removed_is_tried_on_the_new_one) {
  deployment nodes{{.shape = topology::cluster, .config = {"cluster-require-full-coverage no"}}};
  for (const bool frozen : {false, true}) {
    const client own{nodes.url(), relaxed()};
    EXPECT_TRUE(mutex(own, "b").try_acquire());
    server& removed = nodes.master_of("a");
    ASSERT_NE(&removed, &nodes.master_of("b"));
    const server& heir = frozen ? nodes.master_of("b") : nodes.master_of("c");
    const std::string slot = heir.call({"CLUSTER", "KEYSLOT", "a"}).text;
    heir.call({"CLUSTER", "SETSLOT", slot, "IMPORTING", removed.call({"CLUSTER", "MYID"}).text});
    nodes.finish_migration("a", heir);
    frozen ? removed.freeze() : removed.kill();
    const auto start = clock::now();
    const auto held = mutex{own, "a"}.try_acquire();
    EXPECT_EQ(heir.keys("a").size(), 1U);
    EXPECT_LT(clock::now() - start, patience / 2);
  }
}

TEST(cluster_changes, a_redirect_without_a_host_is_followed) {
  deployment nodes{{.shape = topology::cluster}};
  if (nodes.servers()[0]
          .try_call({"CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname"})
          .is_error()) {
    GTEST_SKIP() << "this server always gives a host";
  }
  nodes.call_all({"CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname"});
  const server& target = nodes.begin_migration("a");
  ASSERT_THAT(nodes.master_of("a").try_call({"GET", "a"}).text, HasSubstr(" ?:"));
  const auto held = mutex{client{nodes.url(), relaxed()}, "a"}.try_acquire();
  EXPECT_EQ(target.keys("a").size(), 1U);
}

TEST(cluster_database, is_selected_where_the_server_has_it) {
  const bool has_them = !server{}.call({"CONFIG", "GET", "cluster-databases"}).elements.empty();
  lone_cluster nodes{{has_them ? "cluster-databases 4" : ""}};
  const std::string url = "redis+cluster://" + nodes.node().address() + "/3";
  if (!has_them) {
    EXPECT_THAT(first_try(url), fails_with(errc::invalid_argument, "use database 0"));
    return;
  }
  expect_every_kind_works(url);
  EXPECT_THAT(nodes.node().info("db3"), HasSubstr("keys="));
  EXPECT_THAT(nodes.node().keys(), IsEmpty());
}

TEST(hosted_cluster, may_have_databases_and_call_itself_standalone) {
  const server redis;
  std::atomic<int> own_port = 0;
  const command_proxy service{[&](const words& line, command_proxy::session& session) {
    if (line[0] != "CLUSTER") {
      return session.forward(redis.port(), line);
    }
    const auto number = [](int value) { return answer{answer::kind::integer, value}; };
    const auto list = [](std::vector<answer> items) {
      return answer{.type = answer::kind::array, .elements = std::move(items)};
    };
    return list({list({number(0), number(16383), list({text_answer(""), number(own_port)})})});
  }};
  own_port = service.port();
  const lease held = mutex{client{"redis+cluster://" + service.address() + "/3"}, "a"}.acquire();
  EXPECT_THAT(redis.info("db3"), HasSubstr("keys=1"));
}

}  // namespace
}  // namespace redlatch::test
