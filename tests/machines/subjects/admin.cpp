// close_op, scan_op and downgrade_op.

#include <redlatch/detail/lock/close_op.hpp>
#include <redlatch/detail/lock/downgrade_op.hpp>
#include <redlatch/detail/lock/scan_op.hpp>

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct closing : two_clients {
  pending<detail::nothing>& close(clock::duration grace) {
    return alice.start<detail::nothing>(
        [&](auto done) { detail::close_op::start(alice.core, grace, std::move(done)); });
  }
};

TEST_F(closing, ends_waits_at_once_and_holds_after_the_grace) {
  const hold_ptr held = take(alice, alice.define("held", {.ttl = 1s}));
  take(bob, bobs);
  auto& wait = alice.acquire(alices);
  run_for(10ms);
  auto& closed = close(5s);
  EXPECT_TRUE(alice.told_to_stop);
  EXPECT_EQ(finish(wait).code(), errc::closed);
  EXPECT_EQ(wait.took, 10ms + round_trip);
  EXPECT_EQ(alice.acquire(alices).code(), errc::closed);
  run_for(4900ms);
  EXPECT_TRUE(stands(held));
  EXPECT_EQ(finish(closed).took, 5s + 2ms);
  EXPECT_FALSE(stands(held) || redis().has("held"));
  EXPECT_EQ(alice.release(held).value, release_result::lost);
}

TEST_F(closing, returns_as_soon_as_the_holders_have_released) {
  const hold_ptr held = take(alice, alices);
  auto& closed = close(1h);
  run_for(1s);
  alice.release(held);
  EXPECT_EQ(finish(closed).took, 1s + 2ms);
  EXPECT_TRUE(alice.lost_at.empty());
}

TEST_F(closing, releases_what_a_downgrade_under_way_gets) {
  const hold_ptr writer = take(alice, alice.define("data", {}, kind::writer));
  alice.start<hold_ptr>([&](auto done) {
    detail::downgrade_op::start(alice.core, writer, alice.define("data", {}, kind::reader),
                                detail::owner_kind::lease, std::move(done));
  });
  auto& closed = close(0s);
  EXPECT_FALSE(closed.done);
  finish(closed);
  EXPECT_FALSE(redis().has("data"));
}

using scan = fixture;

TEST_F(scan, finds_the_locks_of_a_majority_while_a_node_is_down) {
  engine& client = connect({}, 3);
  take(client, client.define("job:2"));
  take(client, client.define("job:1"));
  take(client, client.define("other"));
  const auto list = [&]() -> auto& {
    return finish(client.start<std::vector<lock_info>>([&](auto done) {
      detail::scan_op::start(client.core, "job:", detail::scan_op::target::held, std::move(done));
    }));
  };
  servers[0].down = true;
  EXPECT_THAT(list().value, ::testing::ElementsAre(::testing::Field(&lock_info::name, "job:1"),
                                                   ::testing::Field(&lock_info::name, "job:2")));
  servers[1].down = true;
  EXPECT_EQ(list().code(), errc::unavailable);
}

struct downgrade : two_clients {
  pending<hold_ptr>& run(const hold_ptr& writer) {
    return finish(alice.start<hold_ptr>([&](auto done) {
      detail::downgrade_op::start(alice.core, writer, alice.define("data", {}, kind::reader),
                                  detail::owner_kind::lease, std::move(done));
    }));
  }
};

TEST_F(downgrade, lets_waiting_readers_in_but_no_writer) {
  const hold_ptr writer = take(alice, alice.define("data", {}, kind::writer));
  const auto& reader = bob.acquire(bob.define("data", {}, kind::reader));
  run_for(10ms);
  const auto& rival = bob.acquire(bob.define("data", {}, kind::writer));
  run_for(10ms);
  const auto& got = run(writer);
  run_for(1min);
  EXPECT_TRUE(stands(got.value) && stands(reader.value));
  EXPECT_FALSE(stands(writer) || rival.done);
}

TEST_F(downgrade, that_fails_releases_an_extended_writer_after_the_outage) {
  const hold_ptr writer = take(alice, alice.define("data", {.ttl = 3s}, kind::writer));
  finish(alice.start<bool>(
      [&](auto done) { detail::start_extend(alice.core, writer, 1h, std::move(done)); }));
  redis().down = true;
  EXPECT_EQ(run(writer).code(), errc::unavailable);
  run_for(5s);
  ASSERT_TRUE(redis().has("data"));
  redis().down = false;
  run_for(1s);
  EXPECT_FALSE(redis().has("data"));
}

}  // namespace
}  // namespace redlatch::machines
