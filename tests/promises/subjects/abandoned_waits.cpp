// A waiter that gives up while it cannot leave the queue must not keep the lock from the others.

#include <deque>

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct abandoned_waits : testing::Test {
  /// For each kind with a queue: a hold, three waiters that will give up, and one that stays.
  struct contest {
    std::string key;
    lease held;
    std::deque<background_wait> leaving{};
    std::unique_ptr<background_wait> staying{};
  };

  void queue_up(const test_client& holder, const test_client& leaver, const test_client& stayer) {
    for (const kind of : every_kind) {
      if (!has_queue(of)) {
        continue;
      }
      const std::string name = "{slot}" + name_of(of);
      const lock_ptr lock = holder.make(of, name);
      contest& next = contests.emplace_back(contest{lock->name(), lock->acquire()});
      for (int index = 0; index < 3; ++index) {
        next.leaving.emplace_back(leaver.make(rival_of(of), name));
      }
      ASSERT_TRUE(queue_reaches(3, holder, next.key));
      next.staying = std::make_unique<background_wait>(stayer.make(rival_of(of), name));
      ASSERT_TRUE(queue_reaches(4, holder, next.key));
    }
  }

  void give_up() {
    on_threads(contests.size(), [&](std::size_t index) { contests[index].leaving.clear(); });
  }

  void expect_prompt_hand_over() {
    for (contest& each : contests) {
      EXPECT_EQ(each.held.release(), release_result::released) << each.key;
      EXPECT_TRUE(each.staying->ends_within(slack)) << each.key;
      EXPECT_TRUE(each.staying->finish().verify()) << each.key;
    }
  }

  void give_up_while_the_slot_moves(bool same_client) {
    deployment nodes{{.shape = topology::cluster, .failure_timeout = 30s}};
    const test_client leaver{nodes.url()};
    const test_client other{nodes.url()};
    queue_up(test_client{nodes.url()}, leaver, same_client ? leaver : other);
    const server& target = nodes.begin_migration("{slot}");
    for (const contest& each : contests) {
      nodes.migrate_key(each.key, target);
    }
    give_up();
    nodes.finish_migration("{slot}", target);
    expect_prompt_hand_over();
    contests.clear();
  }

  std::deque<contest> contests;
};

TEST_F(abandoned_waits, in_a_moving_slot_do_not_delay_a_waiter_of_the_same_client) {
  give_up_while_the_slot_moves(true);
}

TEST_F(abandoned_waits, in_a_moving_slot_do_not_delay_a_waiter_of_another_client) {
  give_up_while_the_slot_moves(false);
}

TEST_F(abandoned_waits, that_are_cut_off_from_the_server_do_not_delay_the_next_waiter) {
  const server redis;
  proxy wire{redis.port()};
  const test_client waiter{wire.url()};
  queue_up(test_client{redis.url()}, waiter, waiter);
  wire.black_hole();
  give_up();
  wire.heal();
  expect_prompt_hand_over();
  contests.clear();
}

TEST_F(abandoned_waits, whose_requests_to_leave_are_refused_do_not_delay_the_next_waiter) {
  const server redis;
  redis.call({"ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all"});
  const test_client waiter{"redis://app:secret@" + redis.address()};
  const test_client other{redis.url()};
  queue_up(test_client{redis.url()}, waiter, other);
  redis.call({"ACL", "SETUSER", "app", "-@scripting"});
  give_up();
  redis.call({"ACL", "SETUSER", "app", "+@all"});
  expect_prompt_hand_over();
  contests.clear();
}

}  // namespace
}  // namespace redlatch::test
