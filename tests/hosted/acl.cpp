// The ACL lines of the manual, on Cluster and Sentinel.

#include <iterator>
#include <sstream>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

words rule_in(const std::string& page, const std::string& language) {
  std::istringstream text{documented(page, language)};
  return {std::istream_iterator<std::string>{text}, {}};
}

void expect_nothing_denied(std::deque<server>& servers) {
  for (const server& each : servers) {
    for (const answer& entry : each.call({"ACL", "LOG"}).elements) {
      ADD_FAILURE() << "denied: " << entry.field("object");
    }
  }
}

std::string as_locker(std::string url) { return url.insert(url.find("://") + 3, "locker:secret@"); }

TEST(documented_acl, is_enough_on_a_cluster_whose_slot_migrates) {
  deployment nodes{{.shape = topology::cluster}};
  nodes.call_all(rule_in("operations.md", "acl"));
  if (nodes.servers()[0].try_call(rule_in("operations.md", "acl-cluster")).is_error()) {
    GTEST_SKIP() << "this server has no sharded channels";
  }
  nodes.call_all(rule_in("operations.md", "acl-cluster"));
  const std::string url = as_locker(nodes.url("key_prefix=locks:"));
  expect_every_kind_works(url);
  EXPECT_THAT(client(url, relaxed()).check(), IsEmpty());
  const server& target = nodes.begin_migration("locks:moving");
  const lease held = mutex{client{url, relaxed()}, "moving"}.acquire();
  EXPECT_EQ(target.keys("locks:moving").size(), 1U);
  expect_nothing_denied(nodes.servers());
}

TEST(documented_acl, is_enough_through_a_sentinel_failover) {
  deployment group{{.shape = topology::sentinel, .sentinels = 1}};
  const server& sentinel = group.sentinels()[0];
  group.call_all(rule_in("operations.md", "acl"));
  sentinel.call(rule_in("operations.md", "acl-sentinel"));
  const std::string url =
      as_locker(group.url("key_prefix=locks:&sentinel_user=watcher&sentinel_password=secret"));
  expect_every_kind_works(url);
  const client own{url, relaxed()};
  EXPECT_TRUE(mutex(own, "before").try_acquire());
  const server& new_master = group.failover();
  EXPECT_TRUE(eventually([&] {
    const auto held = mutex{own, "after"}.try_acquire_for(1s);
    return !new_master.keys("locks:after").empty();
  }));
  expect_nothing_denied(group.servers());
  expect_nothing_denied(group.sentinels());
  admin_connection watcher = sentinel.connect();
  watcher.call({"AUTH", "watcher", "secret"});
  EXPECT_EQ(watcher.call({"SENTINEL", "master", deployment::master_name}).field("config-epoch"),
            "1");
}

}  // namespace
}  // namespace redlatch::test
