#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/hiredis/connection.hpp>

#include "support/eventually.hpp"

namespace redlatch::test {

/// Timeouts that a busy machine does not reach.
inline client_options patient() { return {.connect_timeout = patience, .io_timeout = patience}; }

/// The least that can drive a connection: one poll loop on the calling thread.
class driver {
 public:
  explicit driver(const std::string& url, client_options options = patient())
      : connection{url, std::move(options)} {}

  request& submit(std::vector<command> commands, int slot = -1, clock::duration limit = patience) {
    request& batch = requests_.emplace_back(
        request{.commands = std::move(commands), .deadline = clock::now() + limit, .slot = slot});
    connection.submit(batch);
    return batch;
  }

  /// One round. It sleeps as long as the connection allows, so a missing wake-up fails a test.
  void step(clock::time_point latest) {
    poll_set polls{.now = clock::now(), .wake_at = latest};
    connection.prepare(polls);
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
        std::max(polls.wake_at, polls.now) - polls.now);
    ::poll(polls.descriptors.data(), polls.descriptors.size(), static_cast<int>(wait.count()));
    polls.now = clock::now();
    connection.advance(polls, results);
  }

  /// Runs until something that the connection reports makes `predicate` true.
  template <class Predicate>
  bool run_until(Predicate predicate) {
    const clock::time_point latest = clock::now() + 2 * patience;
    while (!predicate() && clock::now() < latest) {
      step(latest);
    }
    return clock::now() < latest;
  }

  /// Runs until `predicate`, which looks at something else, is true.
  template <class Predicate>
  bool run_beside(Predicate predicate) {
    return eventually([&] {
      step(clock::now());
      return predicate();
    });
  }

  std::vector<reply>& finish(request& batch) {
    const auto reports = [&] { return std::ranges::count(results.finished, &batch); };
    EXPECT_TRUE(run_until([&] { return reports() != 0; }));
    EXPECT_EQ(reports(), 1);
    return batch.replies;
  }

  reply call(command line, int slot = -1, clock::duration limit = patience) {
    return finish(submit({std::move(line)}, slot, limit)).at(0);
  }

  [[nodiscard]] long count(notice_type type) const {
    return std::ranges::count(results.notices, type, &notice::type);
  }

  /// Waits for a notice of this type, and removes it with all before it.
  notice await(notice_type type) {
    if (!run_until([&] { return count(type) != 0; })) {
      ADD_FAILURE() << "no notice of type " << static_cast<int>(type);
      return {};
    }
    const auto found = std::ranges::find(results.notices, type, &notice::type);
    notice taken = *found;
    results.notices.erase(results.notices.begin(), found + 1);
    return taken;
  }

  hiredis_connection connection;
  progress results;

 private:
  std::list<request> requests_;
};

inline void expect_failure(const reply& answer, reply_type type, errc cause,
                           const std::string& part) {
  EXPECT_EQ(answer.type, type) << answer.text;
  EXPECT_EQ(answer.cause, cause) << answer.text;
  EXPECT_THAT(answer.text, testing::HasSubstr(part));
  EXPECT_THAT(answer.text, testing::Not(testing::HasSubstr("s3cret")));
}

/// A new connection to `url` fails before it sends a request.
inline void expect_refusal(const std::string& url, errc cause, const std::string& part) {
  expect_failure(driver{url}.call({"PING"}), reply_type::not_sent, cause, part);
}

/// Makes a request that watches `key` and then sets it in a transaction.
inline request& submit_transaction(driver& client, const std::string& key, int slot = -1,
                                   clock::duration limit = patience) {
  request& batch = client.submit({{"WATCH", key}, {"GET", key}}, slot, limit);
  batch.follow_up = [key](std::span<const reply> seen) {
    return std::vector<command>{{"MULTI"}, {"SET", key, seen[1].text + "+"}, {"EXEC"}};
  };
  return batch;
}

}  // namespace redlatch::test
