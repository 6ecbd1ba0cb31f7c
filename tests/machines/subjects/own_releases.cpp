// acquire_call: a try is not told "busy" because of a key that its own client has let go.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct own_releases : fixture {
  /// `SET NX`, and the script that follows its refusal.
  static constexpr clock::duration refused_try_time = 2 * round_trip;

  void set_down(bool down) {
    for (fake_server& each : servers) {
      each.down = down;
    }
  }

  /// Leaves the servers far away, and with the script for acquires but not that for releases.
  void slow_down_releases(engine& client) {
    finish(client.release(take(client, client.define("other", {}, kind::writer))));
    for (fake_server& each : servers) {
      each.latency = 50ms;
      each.call({"SCRIPT", "FLUSH"});
    }
    take(client, client.define("other", {}, kind::writer));
  }

  /// Takes the lock, and releases it in the background during a short outage.
  void fail_to_release(engine& client, const spec_ptr& spec) {
    const hold_ptr held = take(client, spec);
    set_down(true);
    detail::start_release(client.core, held);
    run_until([&] { return client.core.releaser.idle(); }, 1s);
    set_down(false);
  }
};

TEST_F(own_releases, a_try_waits_for_the_repeat_of_one_that_has_failed) {
  for (const std::size_t nodes : {1U, 3U}) {
    engine& client = connect({}, nodes);
    const std::string name = "on " + std::to_string(nodes);
    for (const spec_ptr& spec :
         {client.define(name), client.define(name + " writer", {}, kind::writer),
          client.define_all({name + " a", name + " b"})}) {
      for (const auto timeout : {0ms, 10ms}) {
        fail_to_release(client, spec);
        ASSERT_TRUE(redis().has(spec->key));
        const auto& attempt = finish(client.acquire(spec, timeout));
        ASSERT_TRUE(attempt.value) << spec->key << ", " << timeout.count() << " ms";
        finish(client.release(attempt.value));
      }
    }
  }
}

TEST_F(own_releases, a_try_that_overtakes_the_repeat_asks_again) {
  engine& client = connect();
  const spec_ptr spec = client.define("job", {}, kind::writer);
  fail_to_release(client, spec);
  // The server has not seen the release's script, so it refuses the first sending of the repeat.

  const std::size_t before = redis().requests.size();
  run_until([&] { return redis().requests.size() > before; }, 1s);
  ASSERT_TRUE(redis().has("job"));
  EXPECT_TRUE(finish(client.acquire(spec, 0s)).value);
}

TEST_F(own_releases, a_try_waits_for_one_node_if_it_cannot_win_without_that) {
  engine& client = connect({}, 3);
  const auto wins_after_failed_release = [&] {
    const hold_ptr held = take(client, client.define("job"));
    redis().down = true;
    finish(client.release(held));
    redis().down = false;
    const hold_ptr again = finish(client.acquire(held->spec, 0s)).value;
    return again && finish(client.release(again)).value == release_result::released;
  };
  servers[2].down = true;
  EXPECT_TRUE(wins_after_failed_release()) << "another node is down";
  servers[2].down = false;
  restart_empty(servers[2]);
  EXPECT_TRUE(wins_after_failed_release()) << "another node has just restarted";
}

// In the next two, the caller waits for less than a round trip, and the release is sent twice.
TEST_F(own_releases, a_try_allows_for_a_roll_back_that_is_still_open) {
  engine& client = connect();
  const spec_ptr spec = client.define("job", {}, kind::writer);
  slow_down_releases(client);
  const hold_ptr held = take(client, spec);
  finish(client.start<detail::nothing>(
      [&](auto done) { detail::start_roll_back(client.core, held, std::move(done)); }));
  ASSERT_TRUE(redis().has("job"));
  EXPECT_TRUE(finish(client.acquire(spec, 0s)).value);
}

TEST_F(own_releases, a_try_allows_for_what_a_cancelled_acquire_gives_back) {
  engine& client = connect({}, 3);
  const spec_ptr spec = client.define("job", {}, kind::writer);
  slow_down_releases(client);
  auto& cancelled = client.acquire(spec);
  run_for(0ms);
  detail::cancel(cancelled.handle);
  finish(cancelled);
  ASSERT_TRUE(redis().has("job"));
  EXPECT_TRUE(finish(client.acquire(spec, 0s)).value);
}

TEST_F(own_releases, a_try_does_not_wait_once_the_repeat_has_been_answered) {
  engine& client = connect();
  engine& rival = connect();
  const spec_ptr spec = client.define("job");
  fail_to_release(client, spec);
  take(rival, rival.define("job"));
  run_for(10ms);
  EXPECT_EQ(finish(client.acquire(spec, 0s)).took, refused_try_time);
}

TEST_F(own_releases, a_try_does_not_wait_for_that_of_another_name) {
  engine& client = connect();
  engine& rival = connect();
  take(rival, rival.define("job"));
  fail_to_release(client, client.define("other"));
  EXPECT_EQ(finish(client.acquire(client.define("job"), 0s)).took, refused_try_time);
}

TEST_F(own_releases, a_try_does_not_wait_for_a_minority_of_the_nodes) {
  engine& client = connect({}, 3);
  engine& rival = connect({}, 3);
  const spec_ptr spec = client.define("job");
  const hold_ptr held = take(client, spec);
  redis().down = true;
  finish(client.release(held));
  take(rival, rival.define("job"));
  const auto& attempt = finish(client.acquire(spec, 0s));
  EXPECT_FALSE(attempt.value || attempt.error);
  EXPECT_LE(attempt.took, refused_try_time + cleanup_time);
}

}  // namespace
}  // namespace redlatch::machines
