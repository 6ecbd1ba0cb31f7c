// Input past a limit, and a process that may start no more threads.

#include <sys/resource.h>
#include <unistd.h>

#include <iostream>

#include <redlatch/redlatch.hpp>

#include "promises/child.hpp"
#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct oversized : testing::Test {
  void expect_refused(const std::function<void()>& action) const {
    try {
      action();
      ADD_FAILURE() << "it did not throw";
    } catch (const error& thrown) {
      const std::string message = thrown.what();
      EXPECT_EQ(thrown.code(), errc::invalid_argument);
      ASSERT_LT(message.size(), 1000);
      EXPECT_NE(message.find("limit"), std::string::npos) << message;
    }
    EXPECT_EQ(wire.connections(), 0);
  }

  std::string huge = std::string(10'000'000, 'x');  // NOLINT(bugprone-string-constructor)
  server redis;
  proxy wire{redis.port()};
};

TEST_F(oversized, prefix_is_refused_before_anything_is_sent) {
  const client owner{wire.url()};
  expect_refused([&] { static_cast<void>(owner.list(huge)); });
  expect_refused([&] { owner.sweep(huge); });
}

TEST_F(oversized, login_is_refused_before_anything_is_sent) {
  const auto locks_with = [](const std::string& url, const client_options& options = {}) {
    static_cast<void>(is_free(*test_client{url, options}.make(kind::mutex, "job")));
  };
  const std::string sentinel = "redis+sentinel://" + wire.address() + "/primary";
  expect_refused([&] { locks_with("redis://:" + huge + "@" + wire.address()); });
  expect_refused([&] { locks_with("redis://" + huge + ":secret@" + wire.address()); });
  expect_refused([&] { locks_with(sentinel, {.sentinel_password = huge}); });
  expect_refused([&] { locks_with(sentinel, {.sentinel_user = huge, .sentinel_password = "a"}); });
}

TEST_F(oversized, name_or_option_is_refused_before_anything_is_sent) {
  const client owner{wire.url()};
  expect_refused([&] { static_cast<void>(owner.inspect(huge)); });
  expect_refused([&] { owner.force_unlock(huge); });
  expect_refused([&] { static_cast<void>(mutex{owner, huge}.try_acquire()); });
  expect_refused([&] { static_cast<void>(mutex{owner, "job", {.group = huge}}.try_acquire()); });
  expect_refused([&] { static_cast<void>(client{wire.url(), {.key_prefix = huge}}.list()); });
  expect_refused([&] { static_cast<void>(client{wire.url(), {.owner = huge}}.list()); });
}

/// Raises its limit by one thread at a time until a client works, and prints each refusal.
int lock_under_a_thread_limit(const words& given) {
  constexpr uid_t nobody = 65534;
  rlimit limit{};
  // The limit does not bind root.
  if ((::geteuid() == 0 && ::setuid(nobody) != 0) || ::getrlimit(RLIMIT_NPROC, &limit) != 0) {
    return 2;
  }
  const rlimit before = limit;
  for (limit.rlim_cur = 1; ::setrlimit(RLIMIT_NPROC, &limit) == 0; ++limit.rlim_cur) {
    try {
      const lease held = take(*test_client{given.at(0)}.make(kind::mutex, "job"));
      const bool works = !held.stop_token().stop_requested() && held.verify();
      return ::setrlimit(RLIMIT_NPROC, &before) == 0 && works ? 0 : 3;
    } catch (const error& thrown) {
      std::cout << thrown.what() << '\n';
    }
  }
  return 4;
}

const child_program thread_limited{"thread_limited", lock_under_a_thread_limit};

TEST(thread_limit, gives_an_error_of_the_library_that_names_it) {
  const server redis;
  process child = thread_limited.start({redis.url()});
  EXPECT_EQ(child.wait_for(3 * patience), 0) << child.errors();
  const std::string refusals = child.output();
  EXPECT_NE(refusals.find("thread"), std::string::npos) << refusals;
  EXPECT_NE(refusals.find("limit"), std::string::npos) << refusals;
}

}  // namespace
}  // namespace redlatch::test
