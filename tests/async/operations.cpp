// Operations with callbacks and in coroutines.

#include <atomic>
#include <coroutine>
#include <latch>

#include "async/fixture.hpp"
#include "async/started.hpp"

namespace redlatch::test {
namespace {

struct operations : two_clients {};

/// A coroutine type that knows nothing of the library. It starts at once, and ends with its object.
class plain_coroutine {
 public:
  struct promise_type {
    plain_coroutine get_return_object() {
      return plain_coroutine{std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    // NOLINTBEGIN(readability-convert-member-functions-to-static): the compiler calls them so
    std::suspend_never initial_suspend() noexcept { return {}; }
    auto final_suspend() noexcept {
      struct announce : std::suspend_always {
        void await_suspend(std::coroutine_handle<promise_type> frame) noexcept {
          frame.promise().ended = true;
        }
      };
      return announce{};
    }
    void return_void() {}
    void unhandled_exception() {
      EXPECT_NO_THROW(std::rethrow_exception(std::current_exception()));
    }
    // NOLINTEND(readability-convert-member-functions-to-static)

    std::atomic<bool> ended = false;
  };

  explicit plain_coroutine(std::coroutine_handle<promise_type> frame) : frame_{frame} {}
  plain_coroutine(const plain_coroutine&) = delete;
  plain_coroutine& operator=(const plain_coroutine&) = delete;
  ~plain_coroutine() { frame_.destroy(); }

  [[nodiscard]] bool ends() const {
    return eventually([&] { return frame_.promise().ended.load(); });
  }

 private:
  std::coroutine_handle<promise_type> frame_;
};

plain_coroutine use_a_lease(mutex& lock, mutex& rival) {
  lease held = co_await lock.async_acquire();
  EXPECT_FALSE(co_await rival.async_try_acquire());
  EXPECT_GT(co_await held.async_fence(), 0);
  EXPECT_TRUE(co_await held.async_extend(1min));
  const std::string token = co_await held.async_detach();
  held = or_empty(co_await rival.async_adopt(token));
  EXPECT_TRUE(co_await held.async_verify());
  EXPECT_EQ(co_await held.async_release(), release_result::released);
  EXPECT_THROW(static_cast<void>(co_await held.async_fence()), error);
}

TEST_F(operations, any_coroutine_can_await_them) { EXPECT_TRUE(use_a_lease(stock, rival).ends()); }

plain_coroutine use_other_kinds(const client& owner) {
  shared_mutex shared{owner, "shared"};
  lease reading = co_await shared.async_downgrade(co_await shared.async_acquire());
  EXPECT_TRUE(co_await shared.async_try_acquire_shared());
  EXPECT_FALSE(co_await shared.async_try_acquire());
  EXPECT_EQ((co_await owner.async_list()).size(), 1);
  EXPECT_TRUE((co_await owner.async_sweep("shared", sweep_mode::report)).empty());
  EXPECT_TRUE(co_await owner.async_force_unlock("shared"));
  EXPECT_EQ(co_await reading.async_release(), release_result::lost);

  striped_mutex striped{owner, "striped", 1};
  const auto stripe = co_await striped.async_try_acquire_any();
  EXPECT_TRUE(stripe);
  EXPECT_FALSE(co_await striped.async_try_acquire_any());
}

TEST_F(operations, the_calls_of_other_kinds_and_of_the_client_have_twins) {
  EXPECT_TRUE(use_other_kinds(alice).ends());
}

TEST_F(operations, a_coroutine_that_is_destroyed_leaves_the_queue) {
  const lease held = rival.acquire();
  {
    const plain_coroutine waiting = use_a_lease(stock, rival);
    EXPECT_TRUE(has_waiters(1));
  }
  EXPECT_TRUE(has_waiters(0));
}

TEST_F(operations, are_lazy_and_start_once) {
  operation<lease> call = stock.async_acquire();
  EXPECT_EQ(alice.stats().attempts, 0);
  const lease held = call.get();
  EXPECT_TRUE(fails_with(errc::invalid_argument, [&] { return call.get(); }));
}

TEST_F(operations, a_release_that_is_never_started_still_releases) {
  static_cast<void>(stock.acquire().async_release());
  EXPECT_TRUE(nothing_is_left());
}

TEST_F(operations, outlive_their_lock_and_client) {
  lease held = rival.acquire();
  auto waiter = started(mutex{client{redis.url()}, "stock"}.async_acquire());
  EXPECT_TRUE(has_waiters(1));
  held.release();
  EXPECT_TRUE(waiter.get().verify());
  EXPECT_TRUE(nothing_is_left());
  EXPECT_TRUE(eventually([&] { return std::stoi(redis.info("connected_clients")) <= 2; }));
}

TEST_F(operations, a_client_that_closes_ends_its_open_waits) {
  const lease held = rival.acquire();
  auto waiter = started(stock.async_acquire());
  ASSERT_TRUE(has_waiters(1));
  started(alice.async_close()).get();
  EXPECT_TRUE(fails_with(errc::closed, [&] { return waiter.get(); }));
  EXPECT_TRUE(has_waiters(0));
}

TEST_F(operations, never_complete_inside_the_call_that_starts_them) {
  std::stop_source stopped;  // NOLINT(misc-const-correctness): libc++ needs it so
  stopped.request_stop();
  std::latch done{3};
  const auto check = [&, caller = std::this_thread::get_id()](const std::exception_ptr&, auto...) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    done.count_down();
  };
  stock.async_acquire(stopped.get_token()).start(check);
  lease{}.async_release().start(check);
  election{alice, "stock"}.async_run([](const auto&...) {}, stopped.get_token()).start(check);
  done.wait();
}

TEST_F(operations, bad_input_to_once_gets_no_thread_of_its_own) {
  const once payments{alice, "payments"};
  claim open = payments.begin("good", 0s);
  const auto thread_of = [](auto refused) {
    const auto name = std::make_shared<std::promise<std::string>>();
    refused.start([name](const std::exception_ptr& thrown, const auto& /*result*/) {
      EXPECT_TRUE(is_error(thrown, errc::invalid_argument));
      name->set_value(read_file("/proc/thread-self/comm"));
    });
    return name->get_future().get();
  };
  EXPECT_EQ(thread_of(payments.async_begin(std::string(2000, 'k'), 1s)), "redlatch-call\n");
  EXPECT_EQ(thread_of(payments.async_run("", 1s, [] {})), "redlatch-call\n");
  EXPECT_EQ(thread_of(payments.async_forget("")), "redlatch-call\n");
  EXPECT_EQ(thread_of(open.async_finish(std::string(max_result_size + 1, 'r'))), "redlatch-call\n");
}

TEST_F(operations, a_callback_may_block_and_delays_neither_renewals_nor_other_callbacks) {
  std::promise<bool> outcome;
  mutex{alice, "short", {.ttl = short_ttl}}.async_acquire().start(
      [&](const std::exception_ptr&, const lease& held) {
        const bool other_completed = started(stock.async_acquire()).get().valid();
        const bool renewed = eventually([&] { return alice.stats().renewals >= 2; });
        outcome.set_value(other_completed && renewed && held.verify());
      });
  EXPECT_TRUE(outcome.get_future().get());
}

TEST_F(operations, never_reenter_a_lock) {
  recursive_mutex lock{alice, "stock"};
  const std::scoped_lock mine{lock};
  EXPECT_FALSE(started(lock.async_try_acquire()).get());

  redisson_mutex other{alice, "other"};
  const lease held = started(other.async_acquire()).get();
  EXPECT_FALSE(other.try_lock());
  EXPECT_FALSE(started(other.async_try_acquire()).get());
}

// Each round cancels a little later, while the holder lets go. Whoever wins, nothing may stay.
TEST_F(operations, may_be_cancelled_at_any_instant) {
  for (int step = 0; step < 300; ++step) {
    lease held = step % 3 == 0 ? lease{} : started(rival.async_acquire()).get();
    std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
    operation_handle handle;
    auto waiter = started(stock.async_acquire(stop.get_token()), &handle);
    std::this_thread::sleep_for(step * 2us);
    held = {};
    std::this_thread::sleep_for(step % 10 * 20us);
    if (step % 2 == 0) {
      handle.cancel();
    } else {
      stop.request_stop();
    }
    const std::optional<lease> won = waiter.get();
    ASSERT_TRUE(!won || won->verify());
    handle.cancel();
  }
  EXPECT_TRUE(nothing_is_left());
  EXPECT_EQ(alice.stats().successes + alice.stats().cancelled, 300);
}

TEST_F(operations, many_threads_mix_them_with_blocking_calls) {
  int counter = 0;
  on_threads(8, [&](std::size_t index) {
    mutex own{alice, std::to_string(index)};
    for (int round = 0; round < 100; ++round) {
      const lease apart = round % 2 == 0 ? own.acquire() : started(own.async_acquire()).get();
      if (round % 10 == 0) {
        const lease held = index % 2 == 0 ? stock.acquire() : started(stock.async_acquire()).get();
        count_slowly(counter);
      }
    }
  });
  EXPECT_EQ(counter, 80);
  EXPECT_TRUE(nothing_is_left());
}

TEST_F(operations, an_election_campaigns_again_after_a_loss_and_resigns_when_cancelled) {
  election leader{alice, "stock", {.ttl = short_ttl}};
  std::atomic<int> terms = 0;
  operation_handle handle;
  auto campaign = started(leader.async_run([&](const std::stop_token& term, std::uint64_t) {
    ++terms;
    EXPECT_TRUE(eventually([&] { return term.stop_requested(); }));
  }),
                          &handle);
  ASSERT_TRUE(eventually([&] { return terms == 1; }));
  EXPECT_TRUE(started(leader.async_leader()).get());
  redis.call({"DEL", "stock"});
  ASSERT_TRUE(eventually([&] { return terms == 2; }));
  handle.cancel();
  campaign.get();
  EXPECT_TRUE(is_free(rival));
}

operation<void> wait_for_ever(mutex& lock) { const lease never = co_await lock.async_acquire(); }

TEST_F(operations, a_term_lasts_as_long_as_the_operation_that_its_leader_returns) {
  lease held = rival.acquire();
  election leader{alice, "leader"};
  auto campaign = started(leader.async_run([&](const auto&...) { return wait_for_ever(stock); }));
  ASSERT_TRUE(has_waiters(1));
  EXPECT_TRUE(leader.leader());
  held.release();
  campaign.get();
  EXPECT_FALSE(leader.leader());
}

TEST_F(operations, a_candidate_that_is_cancelled_leaves_the_queue) {
  const lease held = rival.acquire();
  operation_handle handle;
  auto campaign =
      started(election{alice, "stock"}.async_run([](const auto&...) { ADD_FAILURE(); }), &handle);
  ASSERT_TRUE(has_waiters(1));
  handle.cancel();
  campaign.get();
  EXPECT_TRUE(has_waiters(0));
}

}  // namespace
}  // namespace redlatch::test
