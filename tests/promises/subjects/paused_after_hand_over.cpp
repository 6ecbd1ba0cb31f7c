// A hold that was handed over lasts its whole ttl, even if its process stops at once.

#include <csignal>

#include "promises/child.hpp"
#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

int acquire_and_stop(const words& given) {
  const auto of = static_cast<kind>(std::stoi(given.at(1)));
  const test_client owner{given.at(0)};
  // From now on the client believes that the server has the script that extends a hold.
  owner.make(of, "earlier")->acquire().extend(1min);
  const lease held = owner.make(of, "job")->acquire();
  return std::raise(SIGSTOP);
}

const child_program stopping_waiter{"stopping_waiter", acquire_and_stop};

struct paused_after_hand_over : with_each_kind {
  void expect_whole_ttl(const words& before_the_release) {
    lease held = rival->acquire();
    const process waiter =
        stopping_waiter.start({redis.url(), std::to_string(static_cast<int>(GetParam()))});
    ASSERT_TRUE(someone_listens());
    ASSERT_TRUE(!has_queue(GetParam()) || queue_reaches(1, bob, key));
    std::this_thread::sleep_for(50ms);  // The waiter tells the server that it listens.
    redis.call(before_the_release);
    ASSERT_EQ(held.release(), release_result::released);

    EXPECT_TRUE(eventually([&] { return redis.call({"PTTL", key}).integer > 20'000; }, 2s + slack))
        << waiter.errors();
    EXPECT_FALSE(is_free(*rival));
  }
};
REDLATCH_FOR_EACH_KIND(paused_after_hand_over);

TEST_P(paused_after_hand_over, keeps_the_lock_for_its_ttl) { expect_whole_ttl({"PING"}); }

TEST_P(paused_after_hand_over, keeps_it_although_the_server_has_forgotten_its_scripts) {
  expect_whole_ttl({"SCRIPT", "FLUSH"});
}

TEST_P(paused_after_hand_over, keeps_it_although_its_connection_has_been_closed) {
  expect_whole_ttl({"CLIENT", "KILL", "TYPE", "normal"});
}

}  // namespace
}  // namespace redlatch::test
