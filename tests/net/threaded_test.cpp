// What a blocking connection is asked to run, and by when.

#include <thread>

#include <redlatch/detail/runtime/threaded_connection.hpp>

#include "driver.hpp"

namespace redlatch::test {
namespace {

using namespace std::chrono_literals;

/// Says OK to everything after a pause, or fails if it is given less time than that.
struct distant_link final : detail::blocking_link {
  static constexpr auto round_trip = 300ms;

  std::vector<reply> run(std::span<const command> commands, clock::time_point deadline) override {
    const bool in_time = clock::now() + round_trip <= deadline;
    std::this_thread::sleep_for(round_trip);
    return {commands.size(), reply{.type = in_time ? reply_type::string : reply_type::unknown}};
  }

  [[nodiscard]] std::string address() const override { return "distant"; }
};

struct net_blocking : testing::Test {
  request& submit(clock::duration limit, bool transaction) {
    request& batch = requests.emplace_back(
        request{.commands = {{"PING"}}, .deadline = clock::now() + limit, .answer_time = patience});
    if (transaction) {
      batch.follow_up = [](std::span<const reply>) { return std::vector<command>{{"PING"}}; };
    }
    connection.submit(batch);
    return batch;
  }

  bool all_finish() {
    return eventually([&] {
      poll_set polls{.now = clock::now()};
      connection.prepare(polls);
      ::poll(polls.descriptors.data(), polls.descriptors.size(), 0);
      connection.advance(polls, results);
      return results.finished.size() == requests.size();
    });
  }

  std::list<request> requests;
  progress results;
  detail::threaded_connection connection{std::make_unique<distant_link>()};
};

TEST_F(net_blocking, a_request_with_little_time_left_fails_no_other) {
  submit(patience, true);
  submit(800ms, false);
  const request& beside = submit(patience, false);
  ASSERT_TRUE(all_finish());
  EXPECT_TRUE(beside.replies.at(0).answered());
}

TEST_F(net_blocking, begins_no_transaction_that_has_too_little_time_left) {
  submit(patience, true);
  const request& hopeless = submit(1100ms, true);
  const request& last = submit(patience, true);
  ASSERT_TRUE(all_finish());
  EXPECT_EQ(hopeless.replies.at(0).type, reply_type::not_sent);
  EXPECT_TRUE(last.replies.at(1).answered());
}

}  // namespace
}  // namespace redlatch::test
