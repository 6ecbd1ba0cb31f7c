// Finding the master while some Sentinels are slow or cut off.

#include <array>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

/// Two Sentinels that know of a failover, behind proxies, and one that has missed it.
struct after_a_failover : testing::Test {
  server deposed;
  server master;
  server behind = sentinel_for(deposed, 1);
  server first = sentinel_for(master, 2);
  server second = sentinel_for(master, 2);
  proxy one{first.port()};
  proxy two{second.port()};
  std::string url =
      "redis+sentinel://" + one.address() + "," + two.address() + "," + behind.address() + "/main";

  [[nodiscard]] bool locks_on_master(const client& own) const {
    const auto held = mutex{own, "probe"}.try_acquire_for(1s);
    return !master.keys("probe").empty();
  }

  /// Tells a Sentinel of a failover, as another Sentinel would. It then announces that.
  void tell_of_failover(const server& sentinel, const server& newest, int epoch = 3) const {
    sentinel.call({"PUBLISH", "__sentinel__:hello",
                   "127.0.0.1," + std::to_string(second.port()) + "," + std::string(40, 'a') +
                       ",3,main,127.0.0.1," + std::to_string(newest.port()) + "," +
                       std::to_string(epoch)});
  }

  static std::string switch_message(const server& from, const server& to) {
    return "main 127.0.0.1 " + std::to_string(from.port()) + " 127.0.0.1 " +
           std::to_string(to.port());
  }

  static bool doubts_an_announcement(const client& own) {
    return message_of([&] { return mutex{own, "a"}.try_acquire(); }).find("was announced") !=
           std::string::npos;
  }
};

TEST_F(after_a_failover, a_minority_does_not_lead_back_to_the_old_master) {
  const client own{url, relaxed()};
  ASSERT_TRUE(eventually([&] { return locks_on_master(own); }));
  const lease held = mutex{own, "a"}.acquire();
  one.refuse();
  two.refuse();
  cut_connections(master);
  EXPECT_TRUE(eventually([&] { return held.verify(); }));
  EXPECT_THAT(deposed.keys(), IsEmpty());
}

TEST_F(after_a_failover, a_client_that_followed_a_minority_asks_until_a_majority_answers) {
  const words deny{"ACL", "SETUSER", "default", "-sentinel"};
  first.call(deny);
  second.call(deny);
  const client own{url, relaxed()};
  EXPECT_FALSE(locks_on_master(own));
  // A new subscription would make the client ask too, so all three must be there first.
  for (const server* each : {&first, &second, &behind}) {
    wait_until("the client listens", [&] { return !locks_on_master(own) && has_listener(*each); });
  }
  const long long asked = one.connections();
  ASSERT_TRUE(eventually([&] { return one.connections() >= asked + 2; }));
  first.call({"ACL", "SETUSER", "default", "+sentinel"});
  EXPECT_TRUE(eventually([&] { return locks_on_master(own); }));
}

TEST_F(after_a_failover, a_dead_sentinel_does_not_shorten_the_wait_for_a_slow_one) {
  one.delay_replies(250ms);  // More than the first answer waits once half have answered.
  two.refuse();
  const lease held = mutex{client{url, relaxed()}, "a"}.acquire();
  EXPECT_EQ(deposed.calls("set"), 0);
}

TEST_F(after_a_failover, a_silent_sentinel_does_not_keep_the_others_from_being_asked_again) {
  behind.freeze();
  one.refuse();
  two.refuse();
  mutex lock{client{url, {.connect_timeout = 4 * patience, .io_timeout = patience}}, "a"};
  auto waiter = wait_for(lock);
  ASSERT_TRUE(eventually([&] { return one.connections() >= 2 && two.connections() >= 2; }));
  one.heal();
  two.heal();
  EXPECT_TRUE(waiter.get());
}

TEST_F(after_a_failover, a_minority_does_not_undo_an_announced_one_that_has_skipped_an_epoch) {
  const server newest;
  const words deny{"ACL", "SETUSER", "default", "-sentinel"};
  first.call(deny);
  second.call(deny);
  const client own{url, relaxed()};
  ASSERT_TRUE(eventually([&] { return !locks_on_master(own) && has_listener(behind); }));
  behind.call(deny);
  tell_of_failover(behind, newest);
  ASSERT_TRUE(eventually(
      [&] { return message_of([&] { return mutex{own, "a"}.try_acquire(); }) != "no error"; }));
  first.call({"ACL", "SETUSER", "default", "+sentinel"});
  EXPECT_TRUE(eventually([&] { return doubts_an_announcement(own); }));
  behind.call({"ACL", "SETUSER", "default", "+sentinel"});
  const lease held = mutex{own, "a"}.acquire();
  EXPECT_THAT(newest.keys("a"), testing::SizeIs(1));
  behind.call(deny);
  const long long asked = one.connections();
  first.call({"CLIENT", "KILL", "TYPE", "pubsub"});
  ASSERT_TRUE(eventually([&] { return one.connections() >= asked + 3; }));
  EXPECT_TRUE(held.verify());
}

TEST_F(after_a_failover, an_announced_one_waits_for_a_slow_majority_if_a_minority_denies_it) {
  const server newest;
  const client own{url, relaxed()};
  ASSERT_TRUE(eventually([&] { return locks_on_master(own) && has_listener(first); }));
  two.refuse();
  one.delay_replies(250ms);  // More than the first answer usually waits for the others.
  tell_of_failover(first, newest);
  EXPECT_TRUE(eventually([&] { return newest.calls("hello") > 0; }));
}

TEST_F(after_a_failover, an_announced_one_waits_for_no_silent_sentinel_once_the_others_agree) {
  const server newest;
  const client own{url, {.connect_timeout = 4 * patience, .io_timeout = 4 * patience}};
  ASSERT_TRUE(eventually(
      [&] { return locks_on_master(own) && has_listener(first) && has_listener(behind); }));
  second.freeze();
  first.call({"ACL", "SETUSER", "default", "-sentinel"});
  tell_of_failover(first, newest);
  EXPECT_FALSE(eventually([&] { return newest.calls("hello") > 0; }, 300ms));
  tell_of_failover(behind, newest);
  EXPECT_TRUE(eventually([&] { return newest.calls("hello") > 0; }));
}

/// Of five Sentinels, two are dead. One is two failovers behind, and announces the first of them.
struct stale_announcement : after_a_failover {
  server oldest;
  server lagging = sentinel_for(oldest, 0);
  std::array<reserved_port, 2> dead;
  client own{"redis+sentinel://" + one.address() + "," + two.address() + "," + lagging.address() +
                 "," + dead[0].address() + "," + dead[1].address() + "/main",
             relaxed()};

  void SetUp() override {
    ASSERT_TRUE(eventually([this] { return locks_on_master(own) && has_listener(lagging); }));
    two.refuse();
    master.reset_calls();
  }

  void announce() const {
    second.call({"ACL", "SETUSER", "default", "-publish"});  // Or it would correct `lagging`.
    tell_of_failover(lagging, deposed, 1);
  }
};

TEST_F(stale_announcement, costs_no_hold_if_its_sentinel_and_one_that_knows_answer) {
  const lease held = mutex{own, "a"}.acquire();
  announce();
  ASSERT_TRUE(eventually([&] { return master.calls("hello") > 0; }));
  EXPECT_TRUE(eventually([&] { return held.verify(); }));
  EXPECT_THAT(deposed.keys(), IsEmpty());
}

// To the client, this is also how a failover looks after the Sentinels have been set up anew.
TEST_F(stale_announcement, stays_in_doubt_if_only_its_sentinel_answers) {
  one.refuse();
  announce();
  EXPECT_TRUE(eventually([&] { return doubts_an_announcement(own); }));
  EXPECT_THAT(deposed.keys(), IsEmpty());
}

/// The client has found the master. A fourth Sentinel answers no query, and has yet to announce a
/// failover.
struct late_announcement : after_a_failover {
  server announcer;
  command_proxy late{[this](const words& line, command_proxy::session& session) {
    return session.forward(line[0] == "HELLO" ? first.port() : announcer.port(), line);
  }};
  client own{"redis+sentinel://" + one.address() + "," + two.address() + "," + behind.address() +
                 "," + late.address() + "/main",
             relaxed()};

  void SetUp() override {
    ASSERT_TRUE(eventually(
        [this] { return locks_on_master(own) && announcer.info("pubsub_channels") == "1"; }));
    master.reset_calls();
    deposed.reset_calls();
  }

  void announce(const server& from, const server& to) const {
    announcer.call({"PUBLISH", "+switch-master", switch_message(from, to)});
  }
};

TEST_F(late_announcement, leads_to_no_connection_before_the_others_have_answered) {
  one.delay_replies(50ms);
  two.delay_replies(50ms);
  announce(master, deposed);
  ASSERT_TRUE(eventually([&] { return locks_on_master(own) && master.calls("hello") > 0; }));
  EXPECT_EQ(deposed.calls("hello"), 0);
}

TEST_F(late_announcement, leads_to_no_connection_while_only_a_minority_denies_it) {
  two.refuse();
  announce(master, deposed);
  EXPECT_TRUE(eventually([&] { return doubts_an_announcement(own); }));
  two.heal();
  EXPECT_TRUE(eventually([&] { return locks_on_master(own); }));
  EXPECT_EQ(deposed.calls("hello"), 0);
}

TEST_F(late_announcement, stays_in_doubt_although_the_sentinel_of_another_one_answers) {
  const server between;
  const server newest;
  ASSERT_TRUE(eventually([&] { return has_listener(behind); }));
  one.refuse();
  two.refuse();
  behind.call({"ACL", "SETUSER", "default", "-sentinel"});
  tell_of_failover(behind, between);
  ASSERT_TRUE(eventually(
      [&] { return message_of([&] { return mutex{own, "a"}.try_acquire(); }) != "no error"; }));
  announce(between, newest);
  behind.call({"ACL", "SETUSER", "default", "+sentinel"});
  EXPECT_TRUE(eventually([&] { return doubts_an_announcement(own); }));
}

TEST_F(late_announcement, leads_to_no_connection_if_a_minority_confirms_it_with_an_older_epoch) {
  one.refuse();
  two.refuse();
  announce(master, deposed);
  EXPECT_TRUE(eventually([&] { return doubts_an_announcement(own); }));
  one.heal();
  two.heal();
  EXPECT_TRUE(eventually([&] { return locks_on_master(own); }));
  EXPECT_EQ(deposed.calls("hello"), 0);
}

// Nearly all of these announcements come in the pause before the next attempt to connect.
TEST_F(late_announcement, leads_to_no_connection_during_an_outage_of_the_master) {
  master.kill();
  one.delay_replies(5ms);
  two.delay_replies(5ms);
  mutex lock{own, "a"};
  const auto waiter = std::jthread{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      message_of([&] { return lock.try_acquire_for(patience, stop); });
    }
  }};
  for (int round = 0; round < 5; ++round) {
    const long long asked = one.connections();
    ASSERT_TRUE(eventually([&] { return one.connections() >= asked + 2; }));
    EXPECT_FALSE(eventually([&] { return deposed.calls("hello") > 0; }, 30ms));
    announce(master, deposed);
  }
  EXPECT_FALSE(eventually([&] { return deposed.calls("hello") > 0; }, 30ms));
}

TEST_F(after_a_failover, an_answer_that_the_announcement_of_a_failback_overtakes_is_not_followed) {
  const server announcer;
  std::atomic<int> queries = 0;
  std::atomic<bool> fails_back = false;
  std::atomic<bool> was_overtaken = false;
  const command_proxy wire{[&](const words& line, command_proxy::session& session) {
    answer said = session.forward(line[0] == "SUBSCRIBE" ? announcer.port() : first.port(), line);
    if (line[0] == "SENTINEL" && line[1] != "master") {
      const int number = ++queries;
      if (fails_back.exchange(false)) {
        said.elements.at(1).text = std::to_string(deposed.port());
        announcer.call({"PUBLISH", "+switch-master", switch_message(deposed, master)});
        was_overtaken = eventually([&] { return queries > number; });
      }
    }
    return std::optional{said};
  }};
  const client own{"redis+sentinel://" + wire.address() + "/main", relaxed()};
  ASSERT_TRUE(
      eventually([&] { return locks_on_master(own) && queries >= 2 && has_listener(announcer); }));
  fails_back = true;
  cut_connections(master);
  EXPECT_TRUE(eventually([&] { return locks_on_master(own) && was_overtaken; }));
  EXPECT_EQ(deposed.calls("hello"), 0);
}

TEST_F(late_announcement, ends_the_use_of_a_master_that_an_unheard_failover_has_replaced) {
  const server between;
  const server newest;
  two.refuse();
  announce(between, newest);
  EXPECT_TRUE(eventually([&] { return doubts_an_announcement(own); }));
}

TEST_F(after_a_failover, one_that_was_not_heard_is_found_although_the_first_query_fails) {
  const server newest;
  const client own{"redis+sentinel://" + one.address() + "/main", relaxed()};
  ASSERT_TRUE(eventually([&] { return locks_on_master(own); }));
  one.refuse();
  master.call({"ACL", "SETUSER", "default", "-slaveof"});  // Or it would be demoted in the end.
  first.call({"ACL", "SETUSER", "default", "-sentinel"});
  tell_of_failover(first, newest);
  ASSERT_TRUE(eventually([&] { return !has_listener(first); }));
  one.heal();
  ASSERT_TRUE(eventually([&] { return locks_on_master(own) && has_listener(first); }));
  EXPECT_FALSE(eventually([&] { return !locks_on_master(own); }, 300ms));
  first.call({"ACL", "SETUSER", "default", "+sentinel"});
  EXPECT_TRUE(eventually([&] {
    const auto held = mutex{own, "a"}.try_acquire_for(1s);
    return !newest.keys("a").empty();
  }));
}

TEST_F(after_a_failover, a_sentinel_that_answers_on_ipv4_and_ipv6_is_no_majority) {
  const host_name a{"a.invalid", {first.port()}};
  const host_name b{"b.invalid", {second.port()}};
  const host_name c{"c.invalid", {behind.port()}, {behind.port()}};
  const client own{"redis+sentinel://a.invalid,b.invalid,c.invalid/main", relaxed()};
  ASSERT_TRUE(eventually([&] { return locks_on_master(own); }));
  const lease held = mutex{own, "a"}.acquire();
  a.point_to({});
  b.point_to({});
  cut_connections(master);
  EXPECT_TRUE(eventually([&] { return held.verify(); }));
  EXPECT_THAT(deposed.keys(), IsEmpty());
}

TEST_F(after_a_failover, sentinels_that_answer_on_only_one_of_ipv4_and_ipv6_are_a_majority) {
  const reserved_port nobody;
  const host_name name{"sentinels.invalid", {first.port()}, {nobody.number()}};
  const client own{"redis+sentinel://sentinels.invalid/main", relaxed()};
  ASSERT_TRUE(locks_on_master(own));
  // Only a majority can say that the group has been set up anew, with an older epoch.
  name.point_to({behind.port()}, {nobody.number()});
  EXPECT_TRUE(eventually([&] {
    cut_connections(master);  // Each time, since a query under way may have the former address.
    const auto held = mutex{own, "a"}.try_acquire_for(1s);
    return !deposed.keys("a").empty();
  }));
}

}  // namespace
}  // namespace redlatch::test
