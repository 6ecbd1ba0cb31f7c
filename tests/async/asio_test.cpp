// Operations with the completion tokens of Boost.Asio.

// clang-format off: this header must work when it comes first.
#include <redlatch/asio.hpp>
// clang-format on

#include <atomic>
#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/version.hpp>
#include <memory>
#if BOOST_VERSION >= 108600
#include <boost/asio/cancel_after.hpp>
#endif

#include "async/fixture.hpp"

// NOLINTBEGIN(clang-analyzer-core.CallAndMessage): the analyzer does not know coroutine frames
namespace redlatch::test {
namespace {

namespace net = boost::asio;
using net::awaitable;
using net::use_awaitable;

struct boost_asio : two_clients {
  void spawn(awaitable<void> body) const {
    net::co_spawn(*loop, std::move(body), [](const std::exception_ptr& thrown) {
      if (thrown) {
        std::rethrow_exception(thrown);
      }
    });
  }

  void run(awaitable<void> body) const {
    spawn(std::move(body));
    loop->run();
  }

  /// A handler that must be destroyed without a call. `handlers` counts those that exist.
  [[nodiscard]] auto never_called() const {
    return [counted = handlers](const std::exception_ptr&, const lease&) { ADD_FAILURE(); };
  }

  std::shared_ptr<int> handlers = std::make_shared<int>();
  std::unique_ptr<net::io_context> loop = std::make_unique<net::io_context>();
};

awaitable<void> sell_one(leasable& lock, int& left, int& sold) {
  const lease held = co_await lock.async_acquire()(use_awaitable);
  const int seen = left;
  net::steady_timer pause{co_await net::this_coro::executor, 100us};
  co_await pause.async_wait(use_awaitable);
  if (seen > 0) {
    left = seen - 1;
    ++sold;
  }
}

TEST_F(boost_asio, coroutines_of_one_thread_never_reenter_a_recursive_mutex) {
  recursive_mutex lock{alice, "stock"};
  int left = 10;
  int sold = 0;
  for (int buyer = 0; buyer < 100; ++buyer) {
    spawn(sell_one(lock, left, sold));
  }
  loop->run();
  EXPECT_EQ(sold, 10);
  EXPECT_TRUE(nothing_is_left());
}

awaitable<void> use_each_type_of_result(const client& owner, mutex& lock) {
  const auto thread = std::this_thread::get_id();
  lease held = co_await lock.async_acquire()(use_awaitable);
  EXPECT_FALSE(co_await lock.async_try_acquire()(use_awaitable));
  EXPECT_GT(co_await held.async_fence()(use_awaitable), 0);
  EXPECT_EQ(co_await held.async_release()(use_awaitable), release_result::released);
  const auto [thrown, fence] = co_await held.async_fence()(net::as_tuple(use_awaitable));
  EXPECT_TRUE(is_error(thrown, errc::lease_lost));
  co_await owner.async_close()(use_awaitable);
  EXPECT_THROW(held = co_await lock.async_acquire()(use_awaitable), error);
  EXPECT_EQ(std::this_thread::get_id(), thread);
}

TEST_F(boost_asio, use_awaitable_gives_results_and_errors_on_the_loop) {
  run(use_each_type_of_result(alice, stock));
}

TEST_F(boost_asio, use_future_and_deferred_and_a_handler_with_no_executor) {
  auto later = stock.async_acquire()(net::deferred);
  EXPECT_TRUE(is_free(rival));
  auto copy = later;
  lease held = std::move(later)(net::use_future).get();
  EXPECT_TRUE(fails_with(errc::invalid_argument, [&] { return std::move(copy)(net::use_future); }));
  EXPECT_FALSE(stock.async_try_acquire()(net::use_future).get());

  std::promise<bool> verified;
  held.async_verify()([&](const std::exception_ptr&, bool) { verified.set_value(held.verify()); });
  EXPECT_TRUE(verified.get_future().get());
}

TEST_F(boost_asio, a_wait_keeps_run_alive) {
  lease held = rival.acquire();
  lease got;
  stock.async_acquire()(net::bind_executor(
      *loop, [&](const std::exception_ptr&, lease won) { got = std::move(won); }));
  auto running = in_background([&] { loop->run(); });
  EXPECT_TRUE(still_waits(running));
  held.release();
  running.get();
  EXPECT_TRUE(got.valid());
}

TEST_F(boost_asio, a_result_that_is_known_at_once_still_comes_after_the_call) {
  int calls = 0;
  auto count = net::bind_executor(*loop, [&](const std::exception_ptr&, auto) { ++calls; });
  std::stop_source stopped;  // NOLINT(misc-const-correctness): libc++ needs it so
  stopped.request_stop();
  net::post(*loop, [&] {
    lease{}.async_release()(count);
    stock.async_acquire(stopped.get_token())(count);
    EXPECT_EQ(calls, 0);
  });
  loop->run();
  EXPECT_EQ(calls, 2);
}

TEST_F(boost_asio, handlers_run_in_their_strand) {
  const auto strand = net::make_strand(*loop);
  int counter = 0;
  for (int index = 0; index < 100; ++index) {
    mutex{alice, std::to_string(index)}.async_acquire()(
        net::bind_executor(strand, [&](const std::exception_ptr&, const lease& held) {
          EXPECT_TRUE(strand.running_in_this_thread() && held.valid());
          count_slowly(counter);
        }));
  }
  on_threads(4, [&](std::size_t) { loop->run(); });
  EXPECT_EQ(counter, 100);
}

TEST_F(boost_asio, each_type_of_cancellation_ends_a_wait) {
  const lease held = rival.acquire();
  for (const auto type : {net::cancellation_type::terminal, net::cancellation_type::partial,
                          net::cancellation_type::total}) {
    net::cancellation_signal signal;
    std::exception_ptr result;
    stock.async_acquire()(net::bind_cancellation_slot(
        signal.slot(), net::bind_executor(*loop, [&](const std::exception_ptr& thrown,
                                                     const lease&) { result = thrown; })));
    ASSERT_TRUE(has_waiters(1));
    signal.emit(type);
    loop->restart();
    loop->run();
    EXPECT_TRUE(is_error(result, errc::cancelled));
    EXPECT_TRUE(has_waiters(0));
    signal.emit(type);
  }
}

awaitable<void> race_a_timer(mutex& lock, std::chrono::microseconds time, std::size_t& winner) {
  using namespace net::experimental::awaitable_operators;
  net::steady_timer timer{co_await net::this_coro::executor, time};
  const auto first =
      co_await (lock.async_acquire()(use_awaitable) || timer.async_wait(use_awaitable));
  winner = first.index();
}

TEST_F(boost_asio, a_timer_ends_a_wait_through_operator_or) {
  const lease held = rival.acquire();
  std::size_t winner = 0;
  run(race_a_timer(stock, 20ms, winner));
  EXPECT_EQ(winner, 1);
  EXPECT_TRUE(has_waiters(0));
}

TEST_F(boost_asio, a_timer_that_fires_at_any_instant_leaves_nothing) {
  std::size_t winner = 0;
  for (int step = 0; step < 200; ++step) {
    spawn(race_a_timer(stock, step * 25us, winner));
  }
  loop->run();
  EXPECT_TRUE(nothing_is_left());
}

TEST_F(boost_asio, threads_may_fire_stop_tokens_while_the_waits_end) {
  std::atomic<int> ended = 0;
  on_threads(4, [&](std::size_t) {
    for (int step = 0; step < 100; ++step) {
      std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
      stock.async_acquire(stop.get_token())(net::bind_executor(
          *loop, [&](const std::exception_ptr& thrown, auto) { ended += thrown ? 0 : 1; }));
      std::this_thread::sleep_for(step * 2us);
      stop.request_stop();
    }
  });
  loop->run();
  EXPECT_EQ(ended, 400);
  EXPECT_TRUE(nothing_is_left());
}

TEST_F(boost_asio, a_context_that_is_destroyed_cancels_its_waits_and_destroys_their_handlers) {
  lease held = rival.acquire();
  int unused = 0;
  spawn(sell_one(stock, unused, unused));
  stock.async_acquire()(net::bind_executor(*loop, never_called()));
  stock.async_acquire()(net::bind_executor(net::make_strand(*loop), never_called()));
  loop->poll();
  ASSERT_TRUE(has_waiters(3));
  loop.reset();
  EXPECT_EQ(handlers.use_count(), 1);
  EXPECT_TRUE(has_waiters(0));
  held.release();
  EXPECT_TRUE(nothing_is_left());
}

TEST_F(boost_asio, a_handler_that_is_destroyed_after_the_win_releases_the_lock) {
  stock.async_acquire()(net::bind_executor(*loop, never_called()));
  ASSERT_TRUE(eventually([&] { return alice.stats().successes == 1; }));
  loop.reset();
  EXPECT_EQ(handlers.use_count(), 1);
  EXPECT_TRUE(nothing_is_left());
}

TEST_F(boost_asio, a_context_may_be_destroyed_at_any_instant) {
  for (int step = 0; step < 200; ++step) {
    loop = std::make_unique<net::io_context>();
    stock.async_acquire()(net::bind_executor(*loop, never_called()));
    stock.async_acquire()(net::bind_executor(net::make_strand(*loop), never_called()));
    std::this_thread::sleep_for(step * 2us);
    loop.reset();
    ASSERT_EQ(handlers.use_count(), 1);
  }
  EXPECT_TRUE(nothing_is_left());
}

TEST_F(boost_asio, a_context_destroys_the_handler_of_a_first_call_that_starts_during_its_end) {
  const lease held = rival.acquire();
  const auto on_session_end = [this, executor = loop->get_executor()](void* /*unused*/) {
    stock.async_acquire()(net::bind_executor(executor, never_called()));
  };
  net::post(*loop, [session = std::shared_ptr<void>{nullptr, on_session_end}] {});
  loop.reset();
  EXPECT_EQ(handlers.use_count(), 1);
  EXPECT_TRUE(has_waiters(0));
}

// A strand that is made after the first call shuts down before the library hears of the end.
TEST_F(boost_asio, a_handler_whose_strand_has_shut_down_is_destroyed_with_the_context) {
  alice.async_inspect("stock")(net::bind_executor(*loop, [](const auto&, const auto&) {}));
  loop->run();
  std::thread::id destroyed_on;
  {
    const auto strand = net::make_strand(*loop);
    const auto hand_over = [this,
                            held = std::make_shared<lease>(rival.acquire())](void* /*unused*/) {
      held->release();
      EXPECT_TRUE(eventually([&] { return alice.stats().successes == 1 && redis.keys().empty(); }));
    };
    net::post(strand, [first = std::shared_ptr<void>{nullptr, hand_over}] {});
    const auto note_thread = [&](void* /*unused*/) { destroyed_on = std::this_thread::get_id(); };
    stock.async_acquire()(net::bind_executor(
        strand,
        [second = std::shared_ptr<void>{nullptr, note_thread}](const auto&, const auto&) {}));
  }
  ASSERT_TRUE(has_waiters(1));
  loop.reset();
  EXPECT_EQ(destroyed_on, std::this_thread::get_id());
}

TEST_F(boost_asio, a_context_may_hold_the_last_share_of_a_client) {
  const lease held = rival.acquire();
  mutex{client{redis.url()}, "stock"}.async_acquire()(net::bind_executor(*loop, never_called()));
  ASSERT_TRUE(has_waiters(1));
  loop.reset();
  EXPECT_TRUE(has_waiters(0));
}

TEST_F(boost_asio, an_election_ends_by_the_cancellation_slot) {
  election leader{alice, "stock"};
  net::cancellation_signal signal;
  bool ended = false;
  const auto lead = [&](const std::stop_token& term, std::uint64_t) {
    net::post(*loop, [&] { signal.emit(net::cancellation_type::terminal); });
    EXPECT_TRUE(eventually([&] { return term.stop_requested(); }));
  };
  leader.async_run(lead)(net::bind_cancellation_slot(
      signal.slot(),
      net::bind_executor(*loop, [&](const std::exception_ptr& thrown) { ended = !thrown; })));
  loop->run();
  EXPECT_TRUE(ended);
  EXPECT_TRUE(is_free(rival));
}

#if BOOST_VERSION >= 108600
awaitable<void> await_with_no_token(mutex& lock) {
  const lease held = co_await lock.async_acquire();
  EXPECT_TRUE(held.valid());
  EXPECT_FALSE(co_await lock.async_try_acquire_for(1h)(net::cancel_after(10ms, use_awaitable)));
  EXPECT_FALSE(co_await lock.async_try_acquire_for(1h)(net::cancel_after(10ms)));
}

TEST_F(boost_asio, a_newer_boost_has_the_bare_co_await_and_cancel_after) {
  run(await_with_no_token(stock));
  EXPECT_TRUE(nothing_is_left());
}
#endif

// A sanitizer sees it if the client's thread still has a copy of the strand.
TEST_F(boost_asio, a_type_erased_handler_runs_on_its_executor_which_may_then_end) {
  for (int round = 0; round < 500; ++round) {
    bool on_loop = false;
    stock.async_acquire()(net::any_completion_handler<void(std::exception_ptr, lease)>{
        net::bind_executor(net::make_strand(*loop), [&](const std::exception_ptr&, const lease&) {
          on_loop = loop->get_executor().running_in_this_thread();
        })});
    loop->run();
    ASSERT_TRUE(on_loop);
    loop = std::make_unique<net::io_context>();
  }
}

}  // namespace
}  // namespace redlatch::test
// NOLINTEND(clang-analyzer-core.CallAndMessage)
