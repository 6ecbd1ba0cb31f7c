// Locks by majority over independent servers.

#include "locks/harness/fixtures.hpp"
#include "support/net.hpp"

namespace redlatch::test {
namespace {

bool holds_token(const server& node, const lease& held) {
  return eventually([&] { return node.call({"GET", "job"}).text == held.token(); });
}

bool empties(const server& node) {
  return eventually([&] { return node.keys().empty(); });
}

struct five_nodes : testing::TestWithParam<kind> {
  void lose_two_then_three(void (server::*stop)()) {
    const lock_ptr lock = alice.make(GetParam(), "job");
    const lock_ptr rival = bob.make(rival_of(GetParam()), "job");
    const lease lasting = alice.make(GetParam(), "lasting", {.ttl = 2 * short_ttl})->acquire();
    (nodes.servers()[0].*stop)();
    (nodes.servers()[3].*stop)();

    // If these calls waited for the silent nodes, each would take the whole io_timeout.
    const stopwatch watch;
    for (int round = 0; round < 10; ++round) {
      lease held = or_empty(lock->try_acquire());
      EXPECT_FALSE(is_free(*rival));
      EXPECT_TRUE(held.verify());
      EXPECT_EQ(held.release(), release_result::released);
    }
    EXPECT_LT(watch.elapsed_ms(), 5000);
    EXPECT_TRUE(renews(alice));

    (nodes.servers()[1].*stop)();
    EXPECT_TRUE(fails_with(errc::unavailable, [&] { return is_free(*lock); }, "of 5 nodes"));
    EXPECT_TRUE(hears_of_loss(lasting));
    EXPECT_TRUE(empties(nodes.servers()[2]));
    EXPECT_TRUE(empties(nodes.servers()[4]));
  }

  deployment nodes{{.shape = topology::redlock, .masters = 5}};
  test_client alice{nodes.url("restart_guard=false&io_timeout=1s")};
  test_client bob{nodes.url("restart_guard=false&io_timeout=1s")};
};
INSTANTIATE_TEST_SUITE_P(, five_nodes,
                         testing::Values(kind::mutex, kind::reader, kind::permit, kind::multi),
                         testing::PrintToStringParamName());

TEST_P(five_nodes, work_with_two_frozen_and_are_unavailable_with_three) {
  lose_two_then_three(&server::freeze);
}

TEST_P(five_nodes, work_with_two_killed_and_are_unavailable_with_three) {
  lose_two_then_three(&server::kill);
}

TEST(five_guarded_nodes, work_with_two_frozen_once_they_are_older_than_the_ttl) {
  deployment nodes{{.shape = topology::redlock, .masters = 5}};
  // A call that waited for the silent nodes would never return.
  auto lock = test_client{nodes.url("io_timeout=1h")}.open<mutex>("job", {.ttl = 2 * short_ttl});
  ASSERT_TRUE(is_free(lock));
  ASSERT_TRUE(
      eventually([&] { return std::stoi(nodes.servers()[4].info("uptime_in_seconds")) > 3; }));
  nodes.servers()[0].freeze();
  nodes.servers()[3].freeze();
  for (int round = 0; round < 10; ++round) {
    EXPECT_EQ(or_empty(lock.try_acquire()).release(), release_result::released);
  }
}

struct three_nodes : testing::Test {
  /// A client that cannot reach one of the nodes.
  std::unique_ptr<test_client> client_without(std::size_t missing) {
    words addresses{node(0).address(), node(1).address(), node(2).address()};
    addresses.at(missing) = nobody.address();
    return std::make_unique<test_client>(nodes.url_through(addresses, "restart_guard=false"));
  }

  server& node(std::size_t index) { return nodes.servers().at(index); }

  deployment nodes{{.shape = topology::redlock}};
  reserved_port nobody;
  test_client alice{nodes.url()};
};

TEST_F(three_nodes, a_new_set_grants_at_once_also_through_one_url_each) {
  const test_client owner{words{node(0).url(), node(1).url(), node(2).url()}};
  const lease held = or_empty(owner.open<mutex>("job").try_acquire());
  EXPECT_TRUE(holds_token(node(0), held) && holds_token(node(1), held) &&
              holds_token(node(2), held));
  EXPECT_FALSE(is_free(*alice.make(kind::mutex, "job")));
}

TEST_F(three_nodes, a_try_that_wins_a_minority_gives_it_back) {
  const lease held = client_without(2)->open<mutex>("job").acquire();
  EXPECT_FALSE(is_free(*alice.make(kind::mutex, "job")));
  EXPECT_TRUE(eventually([&] { return node(2).calls("set") > 0; }));
  EXPECT_TRUE(empties(node(2)));
}

TEST_F(three_nodes, a_node_that_restarts_empty_makes_no_second_holder) {
  auto rival = alice.open<mutex>("job");
  ASSERT_TRUE(is_free(rival));
  ASSERT_TRUE(empties(node(0)) && empties(node(1)));
  const lease held = client_without(2)->open<mutex>("job").acquire();
  node(1).restart();
  EXPECT_FALSE(rival.try_acquire_for(500ms));
  EXPECT_TRUE(held.valid());

  // The two other nodes are indeed a majority for whoever trusts them.
  EXPECT_TRUE(take(*client_without(0)->make(kind::mutex, "job")).valid());
}

TEST_F(three_nodes, with_one_down_the_rest_are_trusted_once_they_are_older_than_the_ttl) {
  node(0).kill();
  EXPECT_TRUE(fails_with(
      errc::unavailable, [&] { return is_free(*alice.make(kind::mutex, "job")); },
      "restart_guard"));
  const test_client brief{nodes.url()};
  EXPECT_TRUE(take(*brief.make(kind::mutex, "job", {.ttl = short_ttl})).valid());

  const test_client wary{nodes.url(), {.longest_ttl = 1h}};
  const lock_ptr lock = wary.make(kind::mutex, "job", {.ttl = short_ttl});
  EXPECT_TRUE(fails_with(errc::unavailable, [&] { return is_free(*lock); }, "restart_guard"));
}

TEST_F(three_nodes, a_hold_is_written_back_to_each_node_that_restarts) {
  const lease held = alice.open<mutex>("job", {.ttl = 3s}).acquire();
  for (server& each : nodes.servers()) {
    each.restart();
    ASSERT_TRUE(holds_token(each, held));
  }
  EXPECT_TRUE(held.verify());
}

TEST_F(three_nodes, a_hold_that_a_majority_has_lost_is_not_written_back) {
  const lease held = alice.open<mutex>("job").acquire();
  ASSERT_TRUE(holds_token(node(0), held) && holds_token(node(1), held));
  node(0).call({"DEL", "job"});
  node(1).call({"DEL", "job"});
  EXPECT_FALSE(held.extend(1min));
  EXPECT_TRUE(throughout(200ms, [&] { return node(0).keys().empty() && node(1).keys().empty(); }));
}

TEST_F(three_nodes, fences_rise_across_majorities_although_one_node_is_far_ahead) {
  std::uint64_t last = client_without(2)->open<mutex>("job").acquire().fence();
  const std::string counter = node(0).keys("*:fence:*").at(0);
  for (const bool fenced : {false, true}) {
    // As if the first node's clock were ten minutes fast.
    const std::uint64_t ahead = last + 600'000'000;
    node(0).call({"SET", counter, std::to_string(ahead) + " earlier", "KEEPTTL"});
    last = ahead;
    for (const std::size_t missing : {2U, 0U, 1U, 2U, 0U}) {
      const auto fence =
          client_without(missing)->open<mutex>("job", {.fenced = fenced}).acquire().fence();
      EXPECT_GT(fence, std::exchange(last, fence)) << fenced << missing;
    }
  }
}

TEST_F(three_nodes, two_permits_do_not_admit_three_majorities) {
  const std::array held{or_empty(client_without(0)->open_semaphore("job", 2).try_acquire()),
                        or_empty(client_without(1)->open_semaphore("job", 2).try_acquire())};
  EXPECT_FALSE(client_without(2)->open_semaphore("job", 2).try_acquire());
  EXPECT_TRUE(std::ranges::all_of(held, &lease::verify));
}

TEST_F(three_nodes, a_fair_mutex_is_refused_when_it_is_made) {
  EXPECT_TRUE(
      fails_with(errc::unsupported, [&] { return alice.open<fair_mutex>("job"); }, "Redlock"));
}

TEST_F(three_nodes, one_address_given_twice_is_refused) {
  EXPECT_TRUE(fails_with(
      errc::invalid_argument,
      [&] { return test_client{words{node(0).url(), node(1).url(), node(0).url()}}.stats(); },
      node(0).address()));
}

TEST_F(three_nodes, one_server_under_two_spellings_is_refused) {
  const server twice{{.unix_socket = true}};
  const test_client owner{words{twice.url(), node(0).url(), "unix://" + twice.socket_path()}};
  for (const kind of : {kind::mutex, kind::writer}) {
    EXPECT_TRUE(fails_with(
        errc::invalid_argument, [&] { return take(*owner.make(of, "job")); }, "same server"))
        << of;
    EXPECT_TRUE(empties(twice) && empties(node(0)));
  }
}

}  // namespace
}  // namespace redlatch::test
