#include "faults/checker.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "faults/journal.hpp"
#include "support/process.hpp"

namespace redlatch::faults {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr instant at(int milliseconds) { return instant{std::chrono::milliseconds{milliseconds}}; }

constexpr name_set first = just(0);
constexpr name_set second = just(1);
constexpr name_set pool = just(2);

class checker : public testing::Test {
 public:
  /// A hold that was asked for at `begin`, and released at `end`.
  hold_record& hold(hold_kind kind, name_set names, int begin, int end) {
    return past.holds.emplace_back(hold_record{.by = {.kind = kind},
                                               .names = names,
                                               .asked = at(begin),
                                               .begin = at(begin),
                                               .promised = at(end + 100),
                                               .ended = at(end),
                                               .fenced_at = at(begin)});
  }

  hold_record& hold(int begin, int end) { return hold(hold_kind::mutex, first, begin, end); }

  [[nodiscard]] std::vector<rule> broken() const {
    std::vector<rule> rules;
    for (const violation& each : check(past)) {
      rules.push_back(each.broken);
    }
    return rules;
  }

  history past{.names = {{"first", 100ms}, {"second", 100ms}, {"pool", 100ms, 2}}};
};

TEST_F(checker, exclusive_holds_may_touch_but_not_overlap) {
  hold(10, 20);
  hold(20, 30);
  hold(hold_kind::mutex, second, 15, 25);
  EXPECT_THAT(broken(), IsEmpty());
  hold(hold_kind::fair, first, 29, 40);
  EXPECT_THAT(broken(), ElementsAre(rule::exclusion));
}

TEST_F(checker, a_long_hold_is_compared_with_every_hold_inside_it) {
  hold(10, 90);
  hold(20, 30);
  hold(40, 50);
  EXPECT_THAT(broken(), ElementsAre(rule::exclusion, rule::exclusion));
}

TEST_F(checker, a_multi_hold_excludes_on_each_name) {
  hold(hold_kind::multi, first | second, 10, 20);
  hold(hold_kind::mutex, second, 15, 25);
  EXPECT_THAT(broken(), ElementsAre(rule::exclusion));
}

TEST_F(checker, a_killed_holder_counts_until_its_promise_ends) {
  hold(10, 20).ended = instant::max();
  hold(120, 130);
  EXPECT_THAT(broken(), IsEmpty());
  hold(110, 115);
  EXPECT_THAT(broken(), ElementsAre(rule::exclusion));
}

TEST_F(checker, a_hold_that_was_never_valid_excludes_nobody) {
  hold(10, 50);
  hold(20, 30).promised = {};
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, readers_share_but_never_with_a_writer) {
  hold(hold_kind::reader, first, 10, 30);
  hold(hold_kind::reader, first, 15, 20);
  EXPECT_THAT(broken(), IsEmpty());
  hold(hold_kind::writer, first, 25, 50);
  hold(hold_kind::reader, first, 40, 45);
  EXPECT_THAT(broken(), ElementsAre(rule::readers, rule::readers));
}

TEST_F(checker, permits_are_counted) {
  hold(hold_kind::semaphore, pool, 10, 50);
  hold(hold_kind::semaphore, pool, 10, 20);
  hold(hold_kind::semaphore, pool, 20, 40);
  EXPECT_THAT(broken(), IsEmpty());
  hold(hold_kind::semaphore, pool, 30, 35);
  EXPECT_THAT(broken(), ElementsAre(rule::permits));
}

TEST_F(checker, fences_must_rise_strictly) {
  hold(10, 20).fence = 7;
  hold(20, 30);
  hold(30, 40).fence = 8;
  EXPECT_THAT(broken(), IsEmpty());
  hold(40, 50).fence = 8;
  hold(50, 60).fence = 3;
  EXPECT_THAT(broken(), ElementsAre(rule::fences, rule::fences));
}

TEST_F(checker, an_acknowledged_update_must_stay) {
  hold(10, 20).wrote = 1;
  hold(20, 30).wrote = 2;
  past.names[0].stored = 2;
  EXPECT_THAT(broken(), IsEmpty());
  past.names[0].stored = 1;
  EXPECT_THAT(broken(), ElementsAre(rule::updates));
  past.names[0].stored = 2;
  hold(30, 40).wrote = 2;
  EXPECT_THAT(broken(), ElementsAre(rule::updates));
}

TEST_F(checker, each_taker_needs_a_valid_hold_after_the_faults) {
  past.calm = at(50);
  past.expected = {{.kind = hold_kind::mutex}};
  hold(10, 20);
  hold(hold_kind::fair, first, 60, 70);
  hold(70, 80).promised = {};
  EXPECT_THAT(broken(), ElementsAre(rule::progress));
  hold(80, 90);
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, a_free_lock_must_not_keep_a_waiter_once_dead_clients_are_gone) {
  past.calm = at(1000);  // Dead clients are gone 2,100 ms later.
  past.waits = {{.behind = first, .from = at(0), .to = at(4600)}};
  EXPECT_THAT(broken(), IsEmpty());
  past.waits[0].to = at(6000);
  EXPECT_THAT(broken(), ElementsAre(rule::idle));
  hold(hold_kind::mutex, second, 4000, 5000);
  EXPECT_THAT(broken(), ElementsAre(rule::idle));
  hold(4000, 4400);
  EXPECT_THAT(broken(), ElementsAre(rule::idle));
  hold(4400, 4500);
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, a_stall_of_the_machine_excuses_idle_time_of_its_own_length) {
  past.waits = {{.behind = first, .from = at(3000), .to = at(5000)}};
  past.stalls = {{at(3000), at(3499), "", harm::outage}};
  EXPECT_THAT(broken(), ElementsAre(rule::idle));
  past.stalls[0].to = at(3500);
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, a_lost_hold_needs_a_cause) {
  past.names[0].ttl = 900ms;
  hold(1000, 3000).lost = true;
  const auto is_excused_by = [&](const fault_record& fault) {
    past.faults = {fault};
    return broken().empty();
  };
  EXPECT_THAT(broken(), ElementsAre(rule::needless_loss));
  EXPECT_TRUE(is_excused_by({at(2500), at(2800), "", harm::outage}));
  EXPECT_TRUE(is_excused_by({at(2500), at(2501), "", harm::restart}));
  EXPECT_FALSE(is_excused_by({at(2500), at(2799), "too short", harm::outage}));
  EXPECT_FALSE(is_excused_by({at(1000), at(2000), "too early", harm::failover}));
  EXPECT_FALSE(is_excused_by({at(2000), at(3000), "harmless", harm::none}));
  EXPECT_FALSE(is_excused_by({at(2000), at(3000), "another worker's", harm::outage, just(1)}));
  past.holds[0].renewed = false;
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, no_step_of_a_job_is_stored_twice_even_in_a_lapse) {
  past.lapses = {{at(0), at(100)}};
  past.copies = {{.from = at(50), .to = at(51), .entries = {{0, 1}, {1, 2}}}};
  EXPECT_THAT(broken(), IsEmpty());
  past.copies[0].entries.push_back({0, 3});
  EXPECT_THAT(broken(), ElementsAre(rule::done_twice));
}

TEST_F(checker, a_confirmed_write_is_in_every_later_copy_until_a_lapse) {
  past.jobs = {
      {.made = {0, 1}, .asked = at(10), .ended = at(20), .told = job_record::outcome::stored}};
  past.copies = {{.from = at(15), .to = at(16)},
                 {.from = at(30), .to = at(31), .entries = {{0, 1}}}};
  EXPECT_THAT(broken(), IsEmpty());
  past.copies.push_back({.from = at(50), .to = at(51), .entries = {{0, 2}}});
  past.lapses = {{at(0), at(5)}, {at(40), at(41), second}, {at(60), at(61)}};
  EXPECT_THAT(broken(), ElementsAre(rule::wrong_outcome));
  past.lapses.push_back({at(40), at(41), first});
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, a_refused_write_is_not_stored_unless_the_server_forgot_it_meanwhile) {
  past.jobs = {{.made = {0, 1}, .asked = at(10), .ended = at(40)}};
  past.copies = {{.from = at(20), .to = at(21), .entries = {{0, 1}}}};
  EXPECT_THAT(broken(), IsEmpty());
  past.jobs[0].told = job_record::outcome::not_stored;
  past.faults = {{at(22), at(30), "", harm::outage}};
  EXPECT_THAT(broken(), ElementsAre(rule::wrong_outcome));
  past.faults[0].does = harm::restart;
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, a_tick_whose_work_returned_is_run_again_only_after_a_disturbance) {
  const auto run = [&](std::int64_t tick, int attempt, int begin) {
    past.jobs.push_back({.list = {job::tick},
                         .made = {(tick * steps_per_tick) + attempt, begin},
                         .asked = at(begin),
                         .ended = at(begin + 1),
                         .told = job_record::outcome::stored});
  };
  run(1, 2, 10);
  run(2, 1, 20);
  EXPECT_THAT(broken(), IsEmpty());
  run(2, 2, 30);
  EXPECT_THAT(broken(), ElementsAre(rule::done_twice));
  past.faults = {{at(21), at(25), "", harm::outage}};
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, nothing_may_be_left_behind) {
  past.leftovers = {"key first"};
  EXPECT_THAT(broken(), ElementsAre(rule::leftovers));
}

TEST_F(checker, a_lapse_excuses_a_forgotten_holder_for_one_ttl) {
  past.lapses = {{at(20), at(22), first}};
  hold(10, 122);
  hold(30, 200);
  EXPECT_THAT(broken(), IsEmpty());
  past.holds[0].ended = at(123);
  EXPECT_THAT(broken(), ElementsAre(rule::exclusion));
}

TEST_F(checker, a_lapse_excuses_no_earlier_overlap_no_later_holder_and_no_other_name) {
  past.lapses = {{at(20), at(22), first}};
  hold(10, 21);
  hold(15, 21);
  hold(30, 50);
  hold(40, 60);
  hold(hold_kind::mutex, second, 10, 50);
  hold(hold_kind::mutex, second, 45, 50);
  EXPECT_THAT(broken(), ElementsAre(rule::exclusion, rule::exclusion, rule::exclusion));
}

TEST_F(checker, fences_rise_across_a_lapse) {
  past.lapses = {{at(20), at(22), first}};
  hold(10, 50).fence = 9;
  hold(30, 40).fence = 8;
  EXPECT_THAT(broken(), ElementsAre(rule::fences));
  past.holds[0].fenced_at = at(35);
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(checker, only_two_masters_excuse_a_lost_update) {
  past.names[0].stored = 1;
  for (int holder = 0; holder < 2; ++holder) {
    hold_record& each = hold(30, 40);
    each.fence = 5;
    each.wrote = 1;
  }
  past.lapses = {{at(20), at(50), first}};
  EXPECT_THAT(broken(), IsEmpty());
  past.holds[0].fenced_at = at(19);
  EXPECT_THAT(broken(), testing::Contains(rule::updates));
}

TEST_F(checker, a_violation_is_explained_with_what_happened_around_it) {
  past.faults = {{at(1000), at(1100), "long ago"}, {at(9900), at(10050), "pause worker 1"}};
  hold(10000, 10020).by.worker = 1;
  hold(10010, 10030).by.worker = 2;
  const std::string text = explain(past, check(past).at(0));
  EXPECT_THAT(text, HasSubstr("first: two valid holders\n"
                              "    9.900000 .. 10.050000  fault: pause worker 1\n"
                              "  > 10.000000 .. 10.020000  worker 1.0 mutex, asked 10.000000\n"
                              "  > 10.010000 .. 10.030000  worker 2.0 mutex, asked 10.010000\n"));
  EXPECT_THAT(text, Not(HasSubstr("long ago")));
}

/// Says whatever it is set to.
struct given_lease {
  clock::duration left = 1h;
  std::uint64_t number = 0;

  [[nodiscard]] clock::duration remaining() const { return left; }
  [[nodiscard]] std::uint64_t fence() const { return number; }
};

class recording : public checker {
 public:
  test::temp_dir directory;
  journal book{directory.file("journal")};
};

TEST_F(recording, a_hold_survives_the_killing_of_its_process) {
  auto holder = test::process::fork([&] {
    const witness seen{book, {}, first, clock::now(), given_lease{}};
    return std::raise(SIGKILL);
  });
  ASSERT_EQ(holder.wait(), 128 + SIGKILL);
  const witness rival{book, {}, first, clock::now(), given_lease{}};
  book.read_into(past);
  EXPECT_THAT(broken(), ElementsAre(rule::exclusion));
}

TEST_F(recording, a_lease_that_comes_back_is_noticed) {
  witness seen{book, {}, first, clock::now(), given_lease{}};
  EXPECT_FALSE(seen.look(given_lease{.left = 0s}));
  EXPECT_FALSE(seen.look(given_lease{}));
  book.read_into(past);
  EXPECT_THAT(broken(), ElementsAre(rule::lost_for_good));
}

TEST_F(recording, the_store_turns_a_stale_holder_away) {
  witness stale{book, {}, first, clock::now(), given_lease{}};
  stale.begin_update(given_lease{.number = 1});
  stale.finish();
  witness fresh{book, {}, first, clock::now(), given_lease{}};
  fresh.begin_update(given_lease{.number = 2});
  stale.commit_update();
  fresh.commit_update();
  EXPECT_TRUE(stale.record().refused_by_store);
  book.read_into(past);
  EXPECT_EQ(past.names[0].stored, 1U);
  EXPECT_THAT(broken(), IsEmpty());
}

TEST_F(recording, a_repeated_fence_loses_an_update) {
  witness stale{book, {}, first, clock::now(), given_lease{}};
  stale.begin_update(given_lease{.number = 1});
  stale.finish();
  witness fresh{book, {}, first, clock::now(), given_lease{}};
  fresh.begin_update(given_lease{.number = 1});
  stale.commit_update();
  fresh.commit_update();
  book.read_into(past);
  EXPECT_THAT(broken(), ElementsAre(rule::fences, rule::updates));
}

}  // namespace
}  // namespace redlatch::faults
