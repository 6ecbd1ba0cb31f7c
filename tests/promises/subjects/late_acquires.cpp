// An acquire that reaches the server after its caller has given up must leave no orphan.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

/// Gives up an acquire whose bytes are under way for `delay`. Later connections have no delay.
void expect_no_orphan_after(milliseconds delay, const server& redis, kind of,
                            const std::string& query, milliseconds timeout) {
  const std::string name =
      name_of(of) + query + std::to_string(delay.count()) + "/" + std::to_string(timeout.count());
  SCOPED_TRACE(name);
  proxy wire{redis.port()};
  const lock_ptr lock = test_client{wire.url("io_timeout=700ms" + query)}.make(of, name);
  ASSERT_TRUE(take(*lock).valid());

  const long long sent = wire.requests();
  wire.delay_requests(delay);
  auto attempt = in_background([&] { return take(*lock, timeout).valid(); });
  ASSERT_TRUE(eventually([&] { return wire.requests() > sent; }));
  const auto arrival = std::chrono::steady_clock::now() + delay;
  wire.delay_requests(0ms);
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return attempt.get(); }));

  std::this_thread::sleep_until(arrival + 200ms);
  EXPECT_TRUE(eventually([&] { return redis.call({"EXISTS", lock->name()}).integer == 0; }, slack));
}

TEST(late_acquire, of_any_kind_is_released_when_its_bytes_arrive) {
  const server redis;
  std::vector<std::future<void>> running;
  const auto start = [&](kind of, const char* query) {
    // A single try ends at `io_timeout`, and a short wait before it.
    for (const auto& [delay, timeout] : {std::pair{2500ms, 0ms}, std::pair{4500ms, 300ms}}) {
      running.push_back(std::async(std::launch::async, expect_no_orphan_after, delay,
                                   std::cref(redis), of, query, timeout));
    }
  };
  for (const kind of : every_kind) {
    start(of, "");
  }
  start(kind::mutex, "&scripting=false");
  for (auto& each : running) {
    each.get();
  }
}

TEST(late_acquire, is_not_sent_again_after_a_late_redirection) {
  deployment nodes{{.shape = topology::cluster, .failure_timeout = 30s}};
  // The slots of these tags start on the second, the third and the first master.
  const std::string moved = "{c}";
  const std::string other = "{a}";
  server& source = nodes.master_of(moved);
  const test_client owner{nodes.url("io_timeout=20s")};
  for (const std::string& name : {moved, other, std::string{"{b}"}}) {
    ASSERT_TRUE(is_free(*owner.make(kind::mutex, name)));
  }
  const server& target = nodes.begin_migration(moved);
  nodes.finish_migration(moved, target);
  ASSERT_NE(&nodes.master_of(other), &source);
  nodes.finish_migration(other, nodes.begin_migration(other));

  source.freeze();
  const auto attempts = owner.stats().attempts;
  background_wait waiter{owner.make(kind::mutex, moved + "job")};
  ASSERT_TRUE(eventually([&] { return owner.stats().attempts > attempts; }));
  ASSERT_FALSE(waiter.ends_within(100ms));
  // Another redirection makes the client read the new slot map, so its release goes to the target.
  ASSERT_TRUE(is_free(*owner.make(kind::mutex, other)));
  ASSERT_TRUE(eventually([&] {
    return unless_unavailable([&] { return take(*owner.make(kind::mutex, moved), 1ms).valid(); });
  }));
  EXPECT_FALSE(waiter.finish().valid());
  std::this_thread::sleep_for(1500ms);

  source.thaw();
  const auto is_empty = [&] { return target.keys().empty(); };
  EXPECT_TRUE(eventually([&] { return throughout(500ms, is_empty); }, slack)) << target.keys()[0];
}

}  // namespace
}  // namespace redlatch::test
