// Finding a slot's master while some Cluster nodes are slow or cut off.

#include <array>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

/// Gives these slots to the first of the ports, and has the others as replicas.
answer range_of(int first, int last, const std::vector<int>& ports) {
  const auto number = [](int value) { return answer{answer::kind::integer, value}; };
  answer range{.type = answer::kind::array, .elements = {number(first), number(last)}};
  for (const int port : ports) {
    range.elements.push_back(
        {.type = answer::kind::array, .elements = {text_answer("127.0.0.1"), number(port)}});
  }
  return range;
}

answer map_of(const std::vector<int>& ports) {
  return {.type = answer::kind::array, .elements = {range_of(0, 16383, ports)}};
}

TEST(cluster_partition, a_master_that_is_cut_off_does_not_hide_the_failover) {
  const server data;
  std::atomic<bool> cut_off = false;
  std::atomic<int> old_port = 0;
  std::atomic<int> new_port = 0;
  const command_proxy old_master{[&](const words& line, command_proxy::session& session) {
    if (line[0] == "CLUSTER") {
      return map_of({old_port, new_port});
    }
    const bool has_key = line[0] == "SET" || line[0].starts_with("EVAL");
    return cut_off && has_key ? error_answer("CLUSTERDOWN The cluster is down")
                              : session.forward(data.port(), line);
  }};
  const command_proxy new_master{[&](const words& line, command_proxy::session& session) {
    if (line[0] == "CLUSTER") {
      return cut_off ? map_of({new_port}) : map_of({old_port, new_port});
    }
    return session.forward(data.port(), line);
  }};
  old_port = old_master.port();
  new_port = new_master.port();
  mutex lock{client{"redis+cluster://" + old_master.address(), relaxed()}, "a"};
  EXPECT_TRUE(lock.try_acquire());
  cut_off = true;
  EXPECT_TRUE(lock.try_acquire_for(patience));
}

TEST(cluster_partition, a_new_master_that_is_slow_to_connect_gets_its_first_slot) {
  const server data;
  proxy new_master{data.port()};
  new_master.delay_replies(300ms);
  std::atomic<int> old_port = 0;
  const auto answer_as_cluster = [&](const words& line, command_proxy::session& session) {
    if (line[0] == "CLUSTER") {
      return map_of({old_port});
    }
    return line[0] == "SET" ? error_answer("ASK 15495 " + new_master.address())
                            : session.forward(data.port(), line);
  };
  const command_proxy old_master{answer_as_cluster};
  old_port = old_master.port();
  EXPECT_TRUE(
      mutex(client{"redis+cluster://" + old_master.address(), relaxed()}, "a").try_acquire());
  EXPECT_EQ(new_master.connections(), 1);
}

// The tags `b`, `c` and `a` are in the first, second and last third of the slots.
TEST(cluster_partition, releases_for_a_dead_master_do_not_hold_up_those_for_another) {
  const server data;
  std::array<std::atomic<int>, 3> ports{};
  const command_proxy node{[&](const words& line, command_proxy::session& session) {
    if (line[0] != "CLUSTER") {
      return session.forward(data.port(), line);
    }
    return answer{.type = answer::kind::array,
                  .elements = {range_of(0, 5460, {ports[0]}), range_of(5461, 10922, {ports[1]}),
                               range_of(10923, 16383, {ports[2]})}};
  }};
  std::array masters{proxy{node.port()}, proxy{node.port()}, proxy{node.port()}};
  std::ranges::transform(masters, ports.begin(), &proxy::port);
  const client own{"redis+cluster://" + node.address(), relaxed()};
  const lock_options options{.ttl = 1h, .wait_for_release = false};
  std::vector<lease> doomed;
  while (doomed.size() < 1000) {
    doomed.push_back(mutex{own, "{c}" + std::to_string(doomed.size()), options}.acquire());
  }
  lease held = mutex{own, "{a}", {.ttl = 1h}}.acquire();
  masters[1].refuse();
  doomed.clear();
  ASSERT_TRUE(eventually([&] { return own.stats().unconfirmed_releases == 1000; }));

  // The first master is replaced, which must not change whose backlog is whose.
  masters[0].refuse();
  ports[0] = node.port();
  EXPECT_TRUE(mutex(own, "{b}").try_acquire_for(patience));
  masters[2].refuse();
  EXPECT_EQ(held.release(), release_result::unconfirmed);
  masters[2].heal();
  EXPECT_TRUE(eventually([&] { return data.keys("{a}").empty(); }));
}

}  // namespace
}  // namespace redlatch::test
