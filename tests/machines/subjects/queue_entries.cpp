// Which entries the scripts drop from a lock's queue, and which they keep.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct queue_entries : two_clients {
  // Each client queues for "job" and never runs again.
  void let_clients_die(int count, int waiters_each) {
    for (int index = 0; index < count; ++index) {
      engine& doomed = connect();
      for (int waiter = 0; waiter < waiters_each; ++waiter) {
        doomed.acquire(doomed.define("job"));
      }
      run_for(10ms);
      doomed.paused = true;
      run_for(500ms);
    }
  }
};

TEST_F(queue_entries, of_dead_clients_do_not_pile_up_behind_a_live_waiter) {
  const hold_ptr held = take(bob, bobs);
  auto& first = alice.acquire(alices);
  run_for(10ms);
  let_clients_die(100, 3);
  EXPECT_LE(redis().call({"HLEN", detail::companion("job", "waiters")}).integer, 32);
  EXPECT_LE(queued("job"), 3 * 32);
  bob.release(held);
  EXPECT_TRUE(finish(first).value);
}

TEST_F(queue_entries, of_a_stalled_client_come_back_to_their_place) {
  engine& carol = connect();
  const hold_ptr held = take(bob, bobs);
  auto& first = alice.acquire(alices);
  run_for(10ms);
  auto& stalled = carol.acquire(carol.define("job"));
  run_for(10ms);
  auto& last = bob.acquire(bob.define("job"));
  run_for(10ms);
  carol.paused = true;
  let_clients_die(29, 1);
  ASSERT_LT(queued("job"), 10);
  carol.paused = false;
  run_for(1s);
  bob.release(held);
  alice.release(finish(first).value);
  EXPECT_TRUE(finish(stalled).value);
  EXPECT_FALSE(last.done);
}

TEST_F(queue_entries, outlast_a_try_of_another_kind_on_a_held_lock) {
  const auto define = [](engine& client, const std::string& name, kind as) {
    return client.define(name, {}, as, as == kind::semaphore ? 1 : 0);
  };
  engine& carol = connect();
  int names = 0;
  for (const kind ours : {kind::fair_mutex, kind::writer, kind::semaphore}) {
    for (const kind other :
         {kind::fair_mutex, kind::writer, kind::semaphore, kind::redisson_mutex}) {
      if (other == ours) {
        continue;
      }
      const std::string name = std::to_string(++names);
      take(bob, define(bob, name, ours));
      alice.acquire(define(alice, name, ours));
      run_for(10ms);
      EXPECT_TRUE(finish(carol.acquire(define(carol, name, other), 0ms)).error) << name;
      EXPECT_EQ(queued(name), 1) << name;
    }
  }
}

}  // namespace
}  // namespace redlatch::machines
