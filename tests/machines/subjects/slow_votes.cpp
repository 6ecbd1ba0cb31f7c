// Over Redlock, a majority whose yeses come at different times makes no second holder.

#include <redlatch/detail/lock/adopt_op.hpp>
#include <redlatch/detail/lock/downgrade_op.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct slow_votes : fixture {
  /// A client of the nodes a, b and c, with its connection to each.
  struct party {
    engine& client;
    fake_node& a;
    fake_node& b;
    fake_node& c;
  };

  party join(std::chrono::milliseconds io_timeout = 2s) {
    engine& client = connect({.io_timeout = io_timeout, .longest_ttl = 30s}, 3);
    return {client, *servers[0].clients.back(), *servers[1].clients.back(),
            *servers[2].clients.back()};
  }

  void restart(fake_server& server, std::chrono::milliseconds down_for) {
    restart_empty(server, down_for);
    server.down = true;
    run_for(down_for);
    server.down = false;
  }

  /// A rival wins b and c, and loses its way to b. Then a restarts, and a repair puts the rival
  /// there. After 1 s it stands on a and c, and b is free to say yes to somebody else.
  hold_ptr rival_moves_from_b_to_a(kind which) {
    const party rival = join();
    hold_ptr held = take(rival.client, rival.client.define("job", {.ttl = 900ms}, which));
    rival.b.delayed = true;
    restart(servers[0], 260ms);
    run_for(740ms);
    EXPECT_TRUE(servers[0].has("job") && !servers[1].has("job"));
    return held;
  }

  /// The same from any node to another, in 170 ms. A vote that is this quick is in doubt only
  /// because of the cut.
  hold_ptr rival_moves_quickly(std::size_t from, std::size_t to) {
    engine& rival = join().client;
    hold_ptr held = take(rival, rival.define("job", {.ttl = 150ms}));
    servers[from].clients.back()->delayed = true;
    restart(servers[to], 10ms);
    run_for(160ms);
    EXPECT_TRUE(servers[to].has("job") && !servers[from].has("job"));
    return held;
  }

  void expect_only_the_rival_holds(const hold_ptr& rivals, pending<hold_ptr>& call) {
    run_for(0ms);
    for (std::size_t node = 0; node < 3; ++node) {
      ASSERT_TRUE(servers[node].has("job")) << "the node that the rival left must have said yes";
    }
    run_for(5s);
    EXPECT_TRUE(stands(rivals));
    EXPECT_FALSE(call.value);
  }

  /// The first vote's yeses from a and b expire while the second vote waits for b.
  void repeat_a_vote_too_late(const party& slow, const spec_ptr& lock) {
    slow.c.delayed = true;
    auto& wait = slow.client.acquire(lock);
    run_for(0ms);
    slow.client.paused = true;
    run_for(29'600ms);
    slow.b.delayed = true;
    slow.client.paused = false;
    run_for(410ms);
    const hold_ptr rivals = rival_moves_from_b_to_a(kind::mutex);
    slow.b.delayed = false;
    expect_only_the_rival_holds(rivals, wait);
  }

  std::string detached_token(engine& client, const lock_options& options) {
    const hold_ptr held = take(client, client.define("job", options));
    auto& detached = client.start<std::string>(
        [&](auto done) { detail::start_detach(client.core, held, std::move(done)); });
    return finish(detached).value;
  }

  static pending<hold_ptr>& adopt(engine& client, const std::string& token,
                                  const lock_options& options) {
    return client.start<hold_ptr>([&](auto done) {
      detail::start_adopt(client.core, client.define("job", options), token,
                          detail::owner_kind::lease, std::move(done));
    });
  }
};

TEST_F(slow_votes, do_not_count_twice_if_the_first_has_expired) {
  const party slow = join();
  repeat_a_vote_too_late(slow, slow.client.define("job"));
}

TEST_F(slow_votes, for_several_names_do_not_count_twice_if_the_first_has_expired) {
  const party slow = join();
  repeat_a_vote_too_late(slow, slow.client.define_all({"job", "other"}));
}

TEST_F(slow_votes, are_in_doubt_after_a_cut_even_if_that_node_has_answered_since) {
  const party slow = join();
  slow.b.delayed = slow.c.delayed = true;
  auto& wait = slow.client.acquire(slow.client.define("job"));
  run_for(2ms);
  const hold_ptr rivals = rival_moves_quickly(1, 0);
  slow.client.acquire(slow.client.define("other"), 0ms);
  run_for(2ms);
  ASSERT_FALSE(slow.client.core.nodes.health[0].failed);
  slow.b.delayed = false;
  expect_only_the_rival_holds(rivals, wait);
}

TEST_F(slow_votes, are_in_doubt_after_a_cut_that_is_read_together_with_the_last_yes) {
  const party slow = join();
  slow.a.delayed = slow.c.delayed = true;
  auto& wait = slow.client.acquire(slow.client.define("job"));
  run_for(2ms);
  slow.client.paused = true;
  const hold_ptr rivals = rival_moves_quickly(0, 1);
  slow.a.delayed = false;
  poll_set polls;
  polls.now = now;
  slow.a.prepare(polls);  // The request arrives while its process is paused.
  run_for(2ms);
  slow.client.paused = false;
  expect_only_the_rival_holds(rivals, wait);
}

TEST_F(slow_votes, end_when_nodes_take_turns_at_being_last) {
  engine& client = join().client;
  servers[0].latency = 300ms;
  for (const std::size_t node : {1U, 2U}) {
    servers[node].intercept = [this, node, start = now](const command& /*words*/) {
      const auto vote = static_cast<std::size_t>((now - start) / 300ms);
      servers[node].latency = (vote + node) % 2 == 0 ? 300ms : 310ms;
      return std::optional<reply>{};
    };
  }
  const auto& wait = finish(client.acquire(client.define("job")));
  EXPECT_TRUE(wait.value);
  EXPECT_EQ(wait.took, 900ms);
}

TEST_F(slow_votes, for_a_downgrade_do_not_count_after_the_writers_end) {
  const party slow = join(5s);
  engine& client = slow.client;
  const lock_options options{.ttl = 2s, .auto_renew = false};
  slow.b.delayed = true;
  const hold_ptr writer = take(client, client.define("job", options, kind::writer));
  run_for(1900ms);
  slow.c.delayed = true;
  auto& reader = client.start<hold_ptr>([&](auto done) {
    detail::downgrade_op::start(client.core, writer, client.define("job", options, kind::reader),
                                detail::owner_kind::lease, std::move(done));
  });
  run_for(110ms);
  const hold_ptr rivals = rival_moves_from_b_to_a(kind::writer);
  slow.b.delayed = false;  // The writer's acquire arrives, and the downgrade behind it.
  EXPECT_EQ(finish(reader).code(), errc::lease_lost);
  EXPECT_TRUE(stands(rivals));
}

TEST_F(slow_votes, for_an_adoption_make_no_second_holder) {
  const party first = join(5s);
  const party adopter = join();
  first.b.delayed = true;
  const std::string token = detached_token(first.client, {.ttl = 2s});
  run_for(1900ms);
  adopter.b.delayed = adopter.c.delayed = true;
  auto& adopted = adopt(adopter.client, token, {.ttl = 2s});
  run_for(110ms);
  const hold_ptr rivals = rival_moves_from_b_to_a(kind::mutex);
  first.b.delayed = false;
  run_for(1ms);
  adopter.b.delayed = false;
  expect_only_the_rival_holds(rivals, adopted);
}

TEST_F(slow_votes, for_an_adoption_are_repeated_once) {
  const party first = join();
  const std::string token = detached_token(first.client, {});
  servers[0].down = true;
  servers[1].latency = servers[2].latency = 400ms;
  const auto& adopted = finish(adopt(join().client, token, {}));
  EXPECT_TRUE(adopted.value);
  EXPECT_EQ(adopted.took, 800ms);
}

}  // namespace
}  // namespace redlatch::machines
