// Shows that the checker can fail. Each story runs twice on real servers: with the library as it
// is, and with a connection that gives it one classic mistake.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <optional>
#include <stdexcept>

#include <redlatch/mutex.hpp>

#include "faults/checker.hpp"
#include "faults/journal.hpp"
#include "faults/tampering.hpp"
#include "support/eventually.hpp"

namespace redlatch::faults {
namespace {

const char* const key = "stock";

/// A lease, and its record.
struct holder {
  lease held;
  witness seen;

  void release() {
    seen.look(held);
    seen.finish();
    held.release();
  }
};

class mistake : public testing::TestWithParam<bool> {
 public:
  static bool is_made() { return GetParam(); }

  /// By default the hold lasts longer than any test takes.
  std::optional<holder> try_hold(const basic_client<relay>& locks,
                                 const lock_options& options = {.ttl = 1h}) {
    const instant asked = clock::now();
    auto held = basic_mutex<relay>{locks, key, options}.try_acquire();
    if (!held) {
      return std::nullopt;
    }
    witness seen{book_, {}, just(0), asked, *held};
    if (!options.auto_renew) {
      seen.note_fixed();
    }
    return holder{std::move(*held), seen};
  }

  holder hold(const basic_client<relay>& locks, const lock_options& options = {.ttl = 1h}) {
    if (auto taken = try_hold(locks, options)) {
      return std::move(*taken);
    }
    throw std::runtime_error{"the lock should have been free"};
  }

  void expect_verdict() const {
    history past{.names = {{key, 2s}}, .faults = faults};
    book_.read_into(past);
    const std::vector<violation> found = check(past);
    if (is_made()) {
      EXPECT_THAT(found, testing::ElementsAre(testing::Field(&violation::broken, rule::exclusion)));
    } else {
      EXPECT_THAT(found, testing::IsEmpty());
    }
  }

  std::vector<fault_record> faults;

 private:
  test::temp_dir directory_;
  journal book_{directory_.file("journal")};
};

TEST_P(mistake, a_release_without_the_token_check) {
  const test::server server;
  tampered_path path{server};
  const auto locks = open_client({path.connection()});

  holder late = hold(locks, {.ttl = 1s, .auto_renew = false});
  ASSERT_TRUE(test::eventually([&] { return server.keys().empty(); }));
  const holder rightful = hold(locks);

  std::atomic<bool> arrived = false;
  path.tamper([&](const command& release) {
    arrived = true;
    return path.pass_on(is_made() ? command{"DEL", key} : release);
  });
  late.release();
  EXPECT_TRUE(test::eventually([&] { return arrived.load(); }));
  path.mend();

  const auto intruder = try_hold(locks);
  expect_verdict();
}

TEST_P(mistake, a_renewal_that_revives_a_lost_hold) {
  const test::server server;
  command renewal;
  tampered_path slow_path{server};
  const tampered_path path{server};
  slow_path.tamper([&](const command& words) {
    if (!is_script(words)) {
      return slow_path.pass_on(words);
    }
    renewal = renewal.empty() ? words : renewal;
    return reply{.type = reply_type::unknown, .text = "held up on the way"};
  });
  const auto slow_locks = open_client({slow_path.connection()});
  const auto locks = open_client({path.connection()});

  holder late = hold(slow_locks, {.ttl = 2s});
  ASSERT_TRUE(test::eventually([&] { return server.keys().empty(); }));
  slow_path.mend();
  faults.push_back({late.seen.record().asked, clock::now(), "renewals held up", harm::outage});
  const holder rightful = hold(locks);
  ASSERT_FALSE(renewal.empty());

  // The renewal arrives at last. If it makes the key the old holder's again, that one can free it.
  server.call(is_made() ? command{"SET", key, late.held.token(), "PX", "60000"} : renewal);
  const long long scripts = server.calls("eval");
  late.release();
  ASSERT_TRUE(test::eventually([&] { return server.calls("eval") > scripts; }));

  const auto intruder = try_hold(locks);
  expect_verdict();
}

TEST_P(mistake, a_majority_counted_one_short) {
  const std::array<test::server, 3> nodes;
  const client_options options{.restart_guard = false};

  std::array near{tampered_path{nodes[0]}, tampered_path{nodes[1]}, tampered_path{nodes[2]}};
  near[2].tamper(tampered_path::unreachable);
  const holder rightful = hold(
      open_client({near[0].connection(), near[1].connection(), near[2].connection()}, options));

  // The third node is free and says yes. One vote for nothing makes that a majority.
  std::array far{tampered_path{nodes[0]}, tampered_path{nodes[1]}, tampered_path{nodes[2]}};
  far[0].tamper([&](const command& words) {
    const bool forged = is_made() && words.front() == "SET";
    return forged ? reply{.type = reply_type::string, .text = "OK"} : far[0].pass_on(words);
  });
  // So that the result does not depend on which of the other two answers first.
  if (is_made()) {
    far[1].tamper(tampered_path::unreachable);
  }
  const auto intruder = try_hold(
      open_client({far[0].connection(), far[1].connection(), far[2].connection()}, options));
  expect_verdict();
}

INSTANTIATE_TEST_SUITE_P(checker, mistake, testing::Bool(),
                         [](const auto& run) { return run.param ? "is_caught" : "is_not_made"; });

}  // namespace
}  // namespace redlatch::faults
