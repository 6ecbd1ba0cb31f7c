#pragma once

#include <gtest/gtest.h>

#include <string>

#include "locks/harness/checks.hpp"
#include "locks/harness/stage.hpp"
#include "locks/harness/test_client.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

namespace redlatch::test {

/// A server of the test's own, and two clients.
struct on_one_server : testing::Test {
  [[nodiscard]] bool has_key(const std::string& key) const {
    return redis.call({"EXISTS", key}).integer == 1;
  }

  [[nodiscard]] bool loses_key(const std::string& key) const {
    return eventually([&] { return !has_key(key); });
  }

  /// How many have a subscriber.
  [[nodiscard]] std::size_t channels() const {
    return redis.call({"PUBSUB", "CHANNELS"}).elements.size();
  }

  [[nodiscard]] bool someone_listens() const {
    return eventually([&] { return channels() > 0; });
  }

  /// Of lock scripts, however they were sent.
  [[nodiscard]] long long script_calls() const {
    return redis.calls("evalsha") + redis.calls("eval");
  }

  /// Whether threads of both clients get through `guarded(first, second, work)`, one at a time,
  /// when half of them give it two mutexes the other way round.
  template <class Guarded>
  [[nodiscard]] bool takes_turns_in_opposite_orders(Guarded guarded) const {
    constexpr int rounds = 25;
    int counter = 0;
    on_threads(8, [&](std::size_t index) {
      const test_client& owner = index < 4 ? alice : bob;
      auto first = owner.open<mutex>(index % 2 == 0 ? "a" : "b");
      auto second = owner.open<mutex>(index % 2 == 0 ? "b" : "a");
      for (int round = 0; round < rounds; ++round) {
        guarded(first, second, [&] { count_slowly(counter); });
      }
    });
    return counter == 8 * rounds;
  }

  server redis;
  test_client alice{redis.url()};
  test_client bob{redis.url()};
};

/// The same, once for each kind.
struct with_each_kind : on_one_server, testing::WithParamInterface<kind> {
  /// Bob's lock that a holder of "job" keeps out.
  lock_ptr rival = bob.make(rival_of(GetParam()), "job");
  std::string key = rival->name();
};

/// Two clients, once in each of the `settings()`.
struct in_each_setting : testing::TestWithParam<setting> {
  void TearDown() override { place.expect_tidy_keys(); }

  stage place{GetParam()};
  test_client alice{place.url()};
  test_client bob{place.url()};
};

}  // namespace redlatch::test

#define REDLATCH_FOR_EACH_KIND(suite)                              \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(every_kind), \
                           testing::PrintToStringParamName())

#define REDLATCH_FOR_EACH_SETTING(suite)                                     \
  INSTANTIATE_TEST_SUITE_P(everywhere, suite, testing::ValuesIn(settings()), \
                           testing::PrintToStringParamName())
