// Input past a limit, and a process that may start no more threads.

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <iostream>
#include <memory>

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

/// The limit on threads. It does not bind root, so root becomes another user.
rlimit binding_thread_limit() {
  constexpr uid_t nobody = 65534;
  rlimit limit{};
  check_errno(::geteuid() != 0 || ::setuid(nobody) == 0, "setuid");
  check_errno(::getrlimit(RLIMIT_NPROC, &limit) == 0, "getrlimit");
  return limit;
}

/// Raises its limit by one thread at a time until a client works, and prints each refusal.
int lock_under_a_thread_limit(const words& given) {
  const rlimit before = binding_thread_limit();
  rlimit limit = before;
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

/// Lets a lease run out while a completion blocks, and no thread can start. The stop callback drops
/// the last share of the client.
int lose_under_a_thread_limit(const words& given) {
  const rlimit before = binding_thread_limit();
  lease held = mutex{client{given.at(0)}, "job", {.ttl = 1s, .auto_renew = false}}.acquire();
  const std::stop_token lost = held.stop_token();
  std::promise<void> unblock;
  const auto blocks = std::make_shared<std::atomic<bool>>(false);
  held.async_verify().start([blocks, until = unblock.get_future().share()](const auto&, bool) {
    *blocks = true;
    until.wait();
  });
  wait_until("the completion runs", [&] { return blocks->load(); });
  const rlimit none{.rlim_cur = 1, .rlim_max = before.rlim_max};
  check_errno(::setrlimit(RLIMIT_NPROC, &none) == 0, "setrlimit");
  std::atomic<bool> dropped = false;
  const std::stop_callback on_loss{lost, [&] {
                                     held = {};
                                     dropped = true;
                                   }};
  const bool told = eventually([&] { return dropped.load(); });
  check_errno(::setrlimit(RLIMIT_NPROC, &before) == 0, "setrlimit");
  unblock.set_value();
  return told ? 0 : 3;
}

const child_program loses_at_the_limit{"loses_at_the_limit", lose_under_a_thread_limit};

TEST(thread_limit, does_not_keep_a_stop_token_behind_a_completion_that_blocks) {
  const server redis;
  process child = loses_at_the_limit.start({redis.url()});
  EXPECT_EQ(child.wait_for(3 * patience), 0) << child.errors();
}

}  // namespace
}  // namespace redlatch::test
