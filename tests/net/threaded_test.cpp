// What a blocking connection is asked to run, and by when.

#include <barrier>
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

template <class Link>
struct on_blocking_link : testing::Test {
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
  std::unique_ptr<Link> new_link = std::make_unique<Link>();
  Link& link = *new_link;
  detail::threaded_connection connection{std::move(new_link)};
};

using net_blocking = on_blocking_link<distant_link>;

TEST_F(net_blocking, a_request_with_little_time_left_fails_no_other) {
  submit(patience, true);
  submit(800ms, false);
  const request& beside = submit(patience, false);
  ASSERT_TRUE(all_finish());
  EXPECT_TRUE(beside.replies.at(0).answered());
}

TEST_F(net_blocking, begins_no_transaction_that_has_too_little_time_left) {
  submit(patience, true);
  const request& hopeless = submit(1400ms, true);
  const request& last = submit(patience, true);
  ASSERT_TRUE(all_finish());
  EXPECT_EQ(hopeless.replies.at(0).type, reply_type::not_sent);
  EXPECT_TRUE(last.replies.at(1).answered());
  EXPECT_EQ(results.finished.at(1), &hopeless) << "it does not wait for its deadline";
  EXPECT_EQ(results.notices.size(), 1U) << "it is no outage";
}

using texts = std::vector<std::string>;

/// Holds up its first run until the gate has been passed twice, and notes the last run.
struct gated_link final : detail::blocking_link {
  std::vector<reply> run(std::span<const command> commands,
                         clock::time_point /*deadline*/) override {
    if (ran.empty()) {
      gate.arrive_and_wait();
      gate.arrive_and_wait();
    }
    ran.assign(commands.begin(), commands.end());
    std::vector<reply> replies;
    for (const command& each : commands) {
      replies.push_back(
          {.type = each[0] == "LOST" ? reply_type::unknown : reply_type::string, .text = each[0]});
    }
    return replies;
  }

  [[nodiscard]] std::string address() const override { return "gated"; }

  std::barrier<> gate{2};
  std::vector<command> ran;
};

struct net_blocking_waits : on_blocking_link<gated_link> {
  /// Runs them as one batch, and gives the text of each reply, or "none" where there is no answer.
  std::vector<texts> run_together(const std::vector<std::vector<command>>& batches) {
    submit(patience, false);
    link.gate.arrive_and_wait();
    for (const auto& commands : batches) {
      connection.submit(requests.emplace_back(
          request{.commands = commands, .deadline = clock::now() + patience}));
    }
    link.gate.arrive_and_wait();
    EXPECT_TRUE(all_finish());
    std::vector<texts> all;
    requests.pop_front();
    for (const request& each : requests) {
      all.emplace_back();
      for (const reply& one : each.replies) {
        all.back().push_back(one.answered() ? one.text : "none");
      }
    }
    return all;
  }
};

TEST_F(net_blocking_waits, are_one_for_a_batch) {
  const auto replies =
      run_together({{{"A"}, {"WAIT", "1", "50"}}, {{"B"}}, {{"C"}, {"WAIT", "1", "70"}}, {{"D"}}});
  EXPECT_EQ(link.ran, (std::vector<command>{{"A"}, {"B"}, {"C"}, {"WAIT", "1", "70"}, {"D"}}));
  EXPECT_EQ(replies, (std::vector<texts>{{"A", "WAIT"}, {"B"}, {"C", "WAIT"}, {"D"}}));
}

TEST_F(net_blocking_waits, are_one_for_all_the_acquires_that_can_be_open) {
  const std::size_t acquires = detail::acquire_window::most_open;
  run_together({acquires, {{"A"}, {"WAIT", "1", "50"}}});
  EXPECT_EQ(link.ran.size(), acquires + 1);
}

// The connection may be a new one by then, whose `WAIT` knows nothing of the earlier writes.
TEST_F(net_blocking_waits, confirm_nothing_after_a_command_that_got_no_answer) {
  const auto replies =
      run_together({{{"A"}, {"WAIT", "1", "50"}}, {{"LOST"}, {"WAIT", "1", "50"}}});
  EXPECT_EQ(replies.front(), (texts{"A", "none"}));
}

}  // namespace
}  // namespace redlatch::test
