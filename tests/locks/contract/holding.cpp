// What a lease promises, from its grant to its end.

#include <set>

#include "locks/contract/contract.hpp"

namespace redlatch::test {
namespace {

struct holding : contract {};
REDLATCH_FOR_EACH_PAIRING(holding, nullptr);

TEST_P(holding, keeps_a_rival_out_until_the_release) {
  lease held = or_empty(lock->try_acquire());
  ASSERT_TRUE(held.valid());
  EXPECT_TRUE(held.verify());
  EXPECT_FALSE(is_free(*rival));
  EXPECT_TRUE(is_free(*bob->make(rival_of(of), "another job")));

  const auto lost = held.stop_token();
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_FALSE(held.valid());
  EXPECT_TRUE(is_free(*rival));
  EXPECT_FALSE(lost.stop_requested());
  EXPECT_TRUE(eventually([&] { return place.keys(place.prefix() + "*").empty(); }));
}

TEST_P(holding, ends_in_the_destructor_on_whichever_thread_has_the_lease) {
  lease held = lock->acquire();
  EXPECT_FALSE(is_free(*rival));
  in_background([&] {
    const lease moved = std::move(held);
    EXPECT_TRUE(moved.verify());
  }).get();
  EXPECT_TRUE(is_free(*rival));
}

TEST_P(holding, outlives_its_lock_and_client) {
  lease held = lock->acquire();
  lock.reset();
  alice.reset();
  EXPECT_TRUE(held.extend(1min));
  EXPECT_FALSE(is_free(*rival));
  EXPECT_EQ(held.release(), release_result::released);
  EXPECT_TRUE(is_free(*rival));
}

TEST_P(holding, has_a_new_token_each_time) {
  std::set<std::string> tokens;
  for (int round = 0; round < 5; ++round) {
    tokens.insert(take(*lock).token());
    tokens.insert(take(*rival).token());
  }
  EXPECT_EQ(tokens.size(), 10);
}

TEST_P(holding, is_renewed_past_its_ttl_and_never_claims_more_than_the_server_grants) {
  const lease held = take(*lock_with({.ttl = short_ttl}));
  const auto lost = held.stop_token();
  EXPECT_TRUE(throughout(short_ttl + 100ms, [&] {
    // In this order, neither a renewal nor the time between the two can favour the lease.
    const auto claimed_end = clock::now() + held.remaining();
    const milliseconds granted{place.time_left(name)};
    return held.valid() && granted <= short_ttl && claimed_end <= clock::now() + granted;
  }));
  EXPECT_FALSE(is_free(*rival));
  EXPECT_FALSE(lost.stop_requested());
}

TEST_P(holding, a_fixed_lease_ends_before_the_next_holder_starts) {
  const stopwatch watch;
  lease held = take(*lock_with({.ttl = 400ms, .auto_renew = false}));
  const lease next = take(*rival);
  EXPECT_FALSE(held.valid());
  EXPECT_GE(watch.elapsed_ms(), 399);
  EXPECT_TRUE(hears_of_loss(held));
  EXPECT_FALSE(held.extend(1min));
  EXPECT_EQ(held.release(), release_result::lost);
  EXPECT_TRUE(next.verify());
  EXPECT_EQ(alice->stats().renewals, 0);
}

TEST_P(holding, extend_lengthens_and_never_shortens) {
  const lease held = take(*lock_with({.ttl = 10s, .auto_renew = false}));
  ASSERT_TRUE(held.extend(1min));
  ASSERT_TRUE(held.extend(1s));
  EXPECT_GT(ms(held.remaining()), ms(40s));
  EXPECT_GT(place.time_left(name), ms(40s));
  EXPECT_LE(place.time_left(name), ms(1min));
}

TEST_P(holding, an_early_release_leaves_the_lock_taken_until_min_hold) {
  const stopwatch watch;
  EXPECT_EQ(take(*lock_with({.min_hold = 300ms})).release(), release_result::released);
  EXPECT_TRUE(take(*rival).valid());
  EXPECT_GE(watch.elapsed_ms(), 299);
}

TEST_P(holding, the_watchdog_reports_a_deleted_key_and_does_not_bring_it_back) {
  lease held = take(*lock_with({.ttl = short_ttl}));
  ASSERT_TRUE(held.valid());
  delete_keys();
  EXPECT_TRUE(hears_of_loss(held));
  EXPECT_EQ(ms(held.remaining()), 0);
  EXPECT_TRUE(is_free(*rival));
  EXPECT_EQ(held.release(), release_result::lost);
}

TEST_P(holding, the_watchdog_keeps_looking_after_a_long_extension) {
  const lease held = take(*lock_with({.ttl = short_ttl}));
  ASSERT_TRUE(held.extend(1h));
  const auto renewals = alice->stats().renewals;
  EXPECT_TRUE(eventually([&] { return alice->stats().renewals > renewals + 1; }));
}

TEST_P(holding, verify_reports_a_deleted_key_for_good) {
  const lease held = lock->acquire();
  const auto lost = held.stop_token();
  delete_keys();
  EXPECT_TRUE(held.valid());
  EXPECT_FALSE(held.verify());
  EXPECT_FALSE(held.valid());
  EXPECT_TRUE(lost.stop_requested());
  EXPECT_FALSE(held.extend(1min));
}

TEST_P(holding, a_stale_holder_neither_extends_nor_releases_its_successor) {
  const lease extending = lock->acquire();
  delete_keys();
  const auto carol = open_client(place);
  lease releasing = take(*carol->make(of, "job"));
  delete_keys();
  const lease successor = take(*rival);

  EXPECT_FALSE(extending.extend(1h));
  EXPECT_EQ(releasing.release(), release_result::lost);
  EXPECT_TRUE(successor.verify());
  EXPECT_LE(place.time_left(name), ms(lock_options{}.ttl));
}

TEST_P(holding, takes_any_bytes_as_a_name_and_no_two_share_a_key) {
  using namespace std::string_literals;
  // The prefix comes first, so an unclosed brace or an empty tag makes Cluster hash the whole key.
  const std::vector<std::string> names{"a",   "{a}",   "{a}:x", "a{}b",    "a}b",      "{}{t}", "{",
                                       "a b", "a\0b"s, "a\0c"s, "größe锁", "\xff\r\n", "*%s'\""};
  std::vector<lease> held;
  for (const std::string& each : names) {
    held.push_back(or_empty(alice->make(of, each, {.fenced = true})->try_acquire()));
    ASSERT_TRUE(held.back().valid()) << each;
  }
  for (std::size_t index = 0; index < names.size(); ++index) {
    SCOPED_TRACE(names[index]);
    const lock_ptr other = bob->make(rival_of(of), names[index]);
    EXPECT_GT(place.copies(other->name()), 0);
    auto waiting = take_in_background(*other);
    EXPECT_TRUE(!has_queue(of) || queue_reaches(1, *alice, other->name()));
    EXPECT_TRUE(still_waits(waiting, 1ms));
    EXPECT_TRUE(held[index].extend(30s));
    EXPECT_EQ(held[index].release(), release_result::released);
    EXPECT_TRUE(waiting.get().valid());
  }
}

}  // namespace
}  // namespace redlatch::test
