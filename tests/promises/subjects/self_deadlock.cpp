// `would_deadlock` sees every name of a `multi_mutex`.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct self_deadlock : on_one_server {
  /// Whether a thread that holds `first` is refused `second`, and gets it once it has let go.
  template <class First, class Second>
  void expect_refused(First first, Second second) {
    auto attempt = in_background([&] {
      {
        const std::scoped_lock guard{first};
        EXPECT_TRUE(
            fails_with(errc::would_deadlock, [&] { const std::scoped_lock inner{second}; }));
      }
      const std::scoped_lock guard{second};
    });
    // A thread that does wait for itself is let go, so that the test fails and does not hang.
    while (still_waits(attempt, 2 * slack)) {
      redis.call({"FLUSHALL"});
    }
    attempt.get();
  }
};

TEST_F(self_deadlock, is_seen_on_a_later_name_of_the_held_lock) {
  expect_refused(alice.open_multi({"a", "b", "c"}), alice.open<mutex>("b"));
  expect_refused(alice.open_multi({"a", "b", "c"}), alice.open<fair_mutex>("c"));
  expect_refused(alice.open_multi({"a", "b", "c"}), alice.open<recursive_mutex>("c"));
}

TEST_F(self_deadlock, is_seen_on_a_later_name_of_the_wanted_lock) {
  expect_refused(alice.open<mutex>("b"), alice.open_multi({"a", "b"}));
  expect_refused(alice.open_multi({"a", "c"}), alice.open_multi({"b", "c"}));
}

TEST_F(self_deadlock, is_reported_as_an_error) {
  event_log events;
  const test_client traced{redis.url(), events.options()};
  expect_refused(traced.open<mutex>("a"), traced.open<mutex>("a"));
  EXPECT_THAT(events.first(event_type::error).detail, testing::HasSubstr("holds it already"));
  EXPECT_EQ(traced.stats().errors, 1);
}

TEST_F(self_deadlock, is_not_claimed_for_another_threads_names) {
  auto both = alice.open_multi({"a", "b"});
  std::unique_lock guard{both};
  auto other = in_background([&] {
    auto lock = alice.open<mutex>("b");
    const std::scoped_lock inner{lock};
  });
  EXPECT_TRUE(queue_reaches(1, bob, "b"));
  guard.unlock();
  EXPECT_NO_THROW(other.get());
}

}  // namespace
}  // namespace redlatch::test
