#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <exception>
#include <string>

#include <redlatch/redlatch.hpp>

#include "locks/harness/checks.hpp"
#include "support/server.hpp"

namespace redlatch::test {

/// A server of the test's own. Alice makes the asynchronous calls, and Bob is in her way.
struct two_clients : testing::Test {
  [[nodiscard]] bool has_waiters(std::size_t count) const {
    return eventually([&] { return bob.inspect("stock").waiters == count; });
  }

  /// Whether the server comes to have no holder and no waiter.
  [[nodiscard]] bool nothing_is_left() const {
    return eventually([&] { return redis.keys().empty(); });
  }

  server redis;
  client alice{redis.url()};
  client bob{redis.url()};
  mutex stock{alice, "stock"};
  mutex rival{bob, "stock"};
};

inline testing::AssertionResult is_error(const std::exception_ptr& thrown, errc code) {
  return fails_with(code, [&] {
    if (thrown) {
      std::rethrow_exception(thrown);
    }
  });
}

}  // namespace redlatch::test
