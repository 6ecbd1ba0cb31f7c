// A grant whose message is lost with its connection must be found by the next poll.

#include <atomic>
#include <deque>

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

constexpr milliseconds poll_interval{500};

struct lost_grants : on_one_server {
  /// A client that may not publish, so that every message of its releases is lost.
  [[nodiscard]] test_client mute_client() const {
    redis.call({"ACL", "SETUSER", "mute", "on", ">secret", "~*", "resetchannels", "+@all"});
    return test_client{"redis://mute:secret@" + redis.address()};
  }
};

TEST_F(lost_grants, are_found_for_a_waiter_that_reached_the_server_before_an_earlier_one) {
  const test_client holder = mute_client();
  std::vector<std::pair<kind, lease>> held;
  for (const kind of : {kind::mutex, kind::fair, kind::reader, kind::permit}) {
    held.emplace_back(of, take(*holder.make(of, name_of(of))));
  }
  std::deque<background_wait> waiters;
  const auto add_a_waiter_to_each = [&] {
    for (const auto& [of, each] : held) {
      waiters.emplace_back(alice.make(rival_of(of), name_of(of)));
    }
  };
  ASSERT_TRUE(is_free(*alice.make(kind::mutex, "first")));
  // The first waiters are refused, and are still pausing when the second ones queue.
  redis.call({"CONFIG", "SET", "min-replicas-to-write", "1"});
  add_a_waiter_to_each();
  ASSERT_FALSE(waiters.front().ends_within(500ms));
  redis.call({"CONFIG", "SET", "min-replicas-to-write", "0"});
  add_a_waiter_to_each();
  for (const auto& [of, each] : held) {
    ASSERT_TRUE(queue_reaches(2, bob, name_of(of)));
  }
  ASSERT_FALSE(waiters.front().ends_within(100ms));

  on_threads(held.size(), [&](std::size_t index) {
    held[index].second.release();
    const auto either_has_it = [&] {
      return waiters[index].ends_within(0ms) || waiters[held.size() + index].ends_within(0ms);
    };
    EXPECT_TRUE(eventually(either_has_it, poll_interval + slack)) << held[index].first;
  });
}

TEST_F(lost_grants, are_found_for_all_the_readers_of_a_client) {
  lease held = mute_client().open<shared_mutex>("job").acquire();
  std::deque<background_wait> readers;
  for (int index = 0; index < 8; ++index) {
    readers.emplace_back(alice.make(kind::reader, "job"));
  }
  ASSERT_TRUE(queue_reaches(readers.size(), bob, "job"));
  ASSERT_FALSE(readers.front().ends_within(100ms));
  held.release();
  const auto has_it = [](const background_wait& each) { return each.ends_within(0ms); };
  EXPECT_TRUE(
      eventually([&] { return std::ranges::all_of(readers, has_it); }, poll_interval + slack));
}

TEST_F(lost_grants, leave_the_lock_idle_for_one_poll_at_most_while_connections_are_cut) {
  std::deque<test_client> clients;
  for (int index = 0; index < 16; ++index) {
    clients.emplace_back(redis.url());
  }
  std::stop_source stop;
  std::atomic<int> holds = 0;
  auto load = in_background([&] {
    on_threads(4 * clients.size(), [&](std::size_t index) {
      auto lock = clients[index / 4].open<mutex>("job");
      while (!stop.stop_requested()) {
        const bool got = unless_unavailable([&] { return !!lock.acquire(stop.get_token()); });
        holds += got ? 1 : 0;
      }
    });
  });
  const auto goes_on = [&](milliseconds within) {
    return eventually([&, before = holds.load()] { return holds > before + 1; }, within);
  };
  EXPECT_TRUE(eventually([&] { return holds > 64; }));
  for (int cut = 0; cut < 10 && !HasFailure(); ++cut) {
    redis.call({"CLIENT", "KILL", "TYPE", "pubsub"});
    redis.call({"CLIENT", "KILL", "TYPE", "normal"});
    for (const int before = holds; holds < before + 64 && !HasFailure();) {
      EXPECT_TRUE(goes_on(poll_interval + slack)) << "after cut " << cut;
    }
  }
  stop.request_stop();
  load.get();
}

}  // namespace
}  // namespace redlatch::test
