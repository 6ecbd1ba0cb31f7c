// Readers and writers.

#include <shared_mutex>

#include "locks/harness/fixtures.hpp"
#include "locks/processes/worker.hpp"

namespace redlatch::test {
namespace {

struct shared_rules : in_each_setting {
  shared_mutex ours = alice.open<shared_mutex>("job");
  shared_mutex theirs = bob.open<shared_mutex>("job");
  lock_ptr our_reader = alice.make(kind::reader, "job");
  lock_ptr their_reader = bob.make(kind::reader, "job");
};
REDLATCH_FOR_EACH_SETTING(shared_rules);

TEST_P(shared_rules, readers_share_and_the_last_to_leave_lets_the_writer_in) {
  lease first = ours.acquire_shared();
  lease second = or_empty(theirs.try_acquire_shared());
  ASSERT_TRUE(second.valid());
  EXPECT_TRUE(fails_with(errc::unsupported, [&] { return first.fence(); }));
  EXPECT_EQ(first.release(), release_result::released);
  EXPECT_FALSE(is_free(ours));
  EXPECT_EQ(second.release(), release_result::released);
  const lease writing = or_empty(ours.try_acquire());
  EXPECT_TRUE(writing.valid());
  EXPECT_FALSE(is_free(*their_reader));
}

TEST_P(shared_rules, the_writer_enters_when_the_last_live_reader_leaves_and_not_before) {
  process doomed = start_worker({.url = place.url(), .of = kind::reader, .ttl = short_ttl});
  ASSERT_TRUE(says(doomed, "held"));
  lease lasting = alice.open<shared_mutex>("job", {.auto_renew = false}).acquire_shared();
  const lease brief =
      alice.open<shared_mutex>("job", {.ttl = 400ms, .auto_renew = false}).acquire_shared();
  doomed.kill();
  auto writer = take_in_background(theirs);

  EXPECT_TRUE(still_waits(writer, short_ttl + 200ms));
  EXPECT_FALSE(brief.valid());
  EXPECT_TRUE(lasting.verify());
  EXPECT_EQ(lasting.release(), release_result::released);
  EXPECT_FALSE(still_waits(writer, slack));
  EXPECT_TRUE(writer.get().valid());
}

TEST_P(shared_rules, a_long_reader_that_has_left_does_not_prolong_a_short_one) {
  const lease brief =
      alice.open<shared_mutex>("job", {.ttl = 400ms, .auto_renew = false}).acquire_shared();
  EXPECT_EQ(theirs.acquire_shared().release(), release_result::released);
  const lease writing = take(theirs);
  EXPECT_TRUE(writing.valid());
  EXPECT_FALSE(brief.valid());
}

TEST_P(shared_rules, a_waiting_writer_holds_new_readers_back_until_it_gives_up) {
  const lease reading = ours.acquire_shared();
  std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
  auto writer = in_background([&] { return theirs.try_acquire_for(patience, stop.get_token()); });
  ASSERT_TRUE(eventually([&] { return !is_free(*our_reader); }));
  auto reader = take_in_background(*our_reader);
  EXPECT_TRUE(still_waits(reader));
  stop.request_stop();
  EXPECT_FALSE(writer.get());
  EXPECT_TRUE(reader.get().valid());
}

TEST_P(shared_rules, neither_side_starves_under_a_stream_of_the_other) {
  const lock_ptr our_writer = alice.make(kind::writer, "job");
  const lock_ptr their_writer = bob.make(kind::writer, "job");
  for (const bool writers : {true, false}) {
    any_lock& stream = writers ? *our_writer : *our_reader;
    const auto keep_busy = [&](const std::stop_token& stop) {
      while (const auto held = stream.acquire(stop)) {
        std::this_thread::sleep_for(5ms);
      }
    };
    const auto before = alice.stats().successes;
    const std::array threads{std::jthread{keep_busy}, std::jthread{keep_busy},
                             std::jthread{keep_busy}};
    ASSERT_TRUE(eventually([&] { return alice.stats().successes > before + 6; }));
    EXPECT_TRUE(take(writers ? *their_reader : *their_writer).valid()) << writers;
  }
}

TEST_P(shared_rules, a_reader_that_asks_to_write_is_refused_and_goes_on_reading) {
  ours.lock_shared();
  EXPECT_TRUE(fails_with(errc::would_deadlock, [&] { ours.lock(); }));
  EXPECT_TRUE(fails_with(errc::would_deadlock, [&] { return ours.try_lock_for(patience); }));
  EXPECT_TRUE(fails_with(errc::would_deadlock,
                         [&] { return alice.make(kind::writer, "job")->try_lock_for(patience); }));
  EXPECT_TRUE(fails_with(errc::would_deadlock, [&] { return take(ours); }));
  EXPECT_FALSE(ours.try_lock());
  EXPECT_TRUE(ours.held_shared_by_this_thread());
  EXPECT_FALSE(ours.held_by_this_thread());
  EXPECT_TRUE(is_free(*their_reader));
  ours.unlock_shared();
  EXPECT_TRUE(is_free(theirs));
}

TEST_P(shared_rules, a_thread_that_reads_gets_a_read_lease_although_a_writer_waits) {
  ours.lock_shared();
  auto writer = take_in_background(theirs);
  ASSERT_TRUE(queue_reaches(1, alice, "job"));
  lease again = ours.try_acquire_shared().value_or(lease{});
  ours.unlock_shared();
  EXPECT_TRUE(again.verify());
  again.release();
  EXPECT_TRUE(writer.get().valid());
}

TEST_P(shared_rules, a_read_lease_does_not_end_with_its_thread_s_fixed_read) {
  auto fixed = alice.open<shared_mutex>("job", {.ttl = short_ttl, .auto_renew = false});
  fixed.lock_shared();
  const lease renewed = ours.acquire_shared();
  EXPECT_GT(renewed.remaining(), short_ttl);
  fixed.unlock_shared();
}

TEST_P(shared_rules, a_read_lease_keeps_a_min_hold_that_its_thread_s_read_lacks) {
  auto lasting = alice.open<shared_mutex>("job", {.ttl = 1min, .min_hold = 1min});
  {
    const std::shared_lock reading{ours};
    EXPECT_TRUE(lasting.acquire_shared().valid());
  }
  EXPECT_FALSE(ours.try_acquire());
}

TEST_P(shared_rules, a_downgrade_lets_readers_in_but_no_writer_and_is_renewed) {
  auto lock = alice.open<shared_mutex>("job", {.ttl = short_ttl});
  lease writing = lock.acquire();
  auto reader = take_in_background(*their_reader);
  ASSERT_TRUE(queue_reaches(1, alice, "job"));
  auto writer = take_in_background(theirs);
  ASSERT_TRUE(queue_reaches(2, alice, "job"));

  lease reading = lock.downgrade(std::move(writing));
  EXPECT_TRUE(reader.get().valid());
  EXPECT_TRUE(still_waits(writer, short_ttl + 100ms));
  EXPECT_EQ(reading.release(), release_result::released);
  EXPECT_TRUE(writer.get().valid());
}

TEST_P(shared_rules, only_a_standing_write_lease_of_the_same_lock_can_be_downgraded) {
  const auto refused = [&](errc code, lease& given) {
    return fails_with(code, [&] { return ours.downgrade(std::move(given)); });
  };
  lease given;
  EXPECT_TRUE(refused(errc::invalid_argument, given));
  for (const lock_ptr& other : {alice.make(kind::reader, "job"), bob.make(kind::writer, "job"),
                                alice.make(kind::writer, "another job")}) {
    given = take(*other);
    EXPECT_TRUE(refused(errc::invalid_argument, given));
    EXPECT_EQ(given.release(), release_result::released);
  }
  given = ours.acquire();
  place.delete_key("job");
  EXPECT_TRUE(refused(errc::lease_lost, given));
  EXPECT_TRUE(is_free(theirs));
}

}  // namespace
}  // namespace redlatch::test
