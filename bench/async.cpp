// What the asynchronous calls cost, and the blocking ones that do not wait for their release.

#include <atomic>
#include <future>
#include <latch>
#include <thread>

#include <redlatch/mutex.hpp>

#include "contenders.hpp"
#include "measure.hpp"
#include "results.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using redlatch::test::server;

/// Acquires and releases one lock again and again, each step from the callback of the one before.
/// It stops when `more` returns false.
class cycler {
 public:
  cycler(const redlatch::client& client, const std::string& name) : lock_{client, name} {}

  void start(std::function<bool()> more, std::latch& stopped) {
    more_ = std::move(more);
    stopped_ = &stopped;
    acquire();
  }

 private:
  void acquire() {
    lock_.async_acquire().start([this](const std::exception_ptr&, redlatch::lease held) {
      held.async_release().start([this](const std::exception_ptr&, redlatch::release_result end) {
        if (end != redlatch::release_result::released) {
          throw std::runtime_error{"an asynchronous cycle failed"};
        }
        if (more_()) {
          acquire();
        } else {
          stopped_->count_down();
        }
      });
    });
  }

  redlatch::mutex lock_;
  std::function<bool()> more_;
  std::latch* stopped_ = nullptr;
};

void async_in_flight(benchmark::State& state) {
  constexpr int in_flight = 1000;
  const server redis;
  const redlatch::client client = connect(redis.url());
  std::vector<cycler> cyclers;
  cyclers.reserve(in_flight);
  for (int index = 0; index < in_flight; ++index) {
    cyclers.emplace_back(client, "ours:" + std::to_string(index));
  }
  const auto our_rate = [&] {
    std::atomic<long> cycles = 0;
    std::atomic<bool> running = true;
    std::latch stopped{in_flight};
    for (cycler& each : cyclers) {
      each.start([&] { return ++cycles > 0 && running; }, stopped);
    }
    std::this_thread::sleep_for(50ms);
    const double rate = rate_during(cycles, 300ms) / 1000;
    running = false;
    stopped.wait();
    return rate;
  };
  while (state.KeepRunning()) {
    const auto rate =
        median_round({our_rate, threaded_rate(recipe(redis.port()), "recipe:", 64, 300ms)}, 5);
    record(state, "ratio",
           {"One thread, 1,000 asynchronous cycles in flight, against 64 threads of the recipe",
            rate[0], "k/s", rate[1], at_least(5)});
  }
}
SCENARIO(async_in_flight);

void one_ms_away(benchmark::State& state) {
  constexpr int block = 20;
  const server redis;
  redlatch::test::proxy wire{redis.port()};
  wire.delay_replies(1ms);
  cycler alone{connect(wire.url()), "async"};
  const work cycles = [&] {
    std::latch stopped{1};
    alone.start([left = block]() mutable { return --left > 0; }, stopped);
    stopped.wait();
  };
  const work plain = recipe(wire.port())("recipe", usual_ttl);
  const work plain_cycles = [&] {
    for (int run = 0; run < block; ++run) {
      plain();
    }
  };
  while (state.KeepRunning()) {
    auto us = times({cycles, plain_cycles}, 9, 1);
    record(state, "async",
           {"One asynchronous cycle at a time, 1 ms away, against the recipe", us[0] / block, "µs",
            us[1] / block, at_most(1.15)});
    us = times({ours({wire.port()}, false)("hasty", usual_ttl), plain}, 15, block);
    record(state, "no_wait",
           {"lock + unlock with wait_for_release = false, 1 ms away, against the recipe", us[0],
            "µs", us[1], at_most(0.6)});
  }
}
SCENARIO(one_ms_away);

// Calls can be made faster than the event loop starts them.
void behind_a_burst(benchmark::State& state) {
  constexpr auto deadline = 500ms;  // Longer than a first attempt may take.
  const server redis;
  while (state.KeepRunning()) {
    const redlatch::client client = connect(redis.url());
    redlatch::mutex lock{client, "busy"};
    const redlatch::lease held = lock.acquire();
    for (int call = 0; call < 300'000; ++call) {
      lock.async_acquire().start([](const std::exception_ptr&, const redlatch::lease&) {});
    }
    const auto began = std::chrono::steady_clock::now();
    if (lock.try_acquire_for(deadline)) {
      throw std::runtime_error{"a held lock was free"};
    }
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;
    record(state, "ratio",
           {"A wait that begins after 300,000 others, against its deadline", took.count(), "ms",
            deadline.count(), at_most(1.1)});
    client.close();
  }
}
SCENARIO(behind_a_burst);

void threads_not_waiting(benchmark::State& state) {
  const server redis;
  while (state.KeepRunning()) {
    const auto rate = median_round({threaded_rate(ours({redis.port()}, false), "ours:", 64, 300ms),
                                    threaded_rate(recipe(redis.port()), "recipe:", 64, 300ms)},
                                   5);
    record(state, "ratio",
           {"64 threads with wait_for_release = false: cycles, against the recipe", rate[0], "k/s",
            rate[1], at_least(4)});
  }
}
SCENARIO(threads_not_waiting);

// So many threads make each other's yields and replies slow. That must not send them all to sleep.
void more_threads_not_waiting(benchmark::State& state) {
  const server redis;
  while (state.KeepRunning()) {
    const auto rate =
        median_round({threaded_rate(ours({redis.port()}, false), "more:", 256, 1200ms),
                      threaded_rate(ours({redis.port()}, false), "ours:", 64, 1200ms)},
                     3);
    record(state, "ratio",
           {"256 threads with wait_for_release = false: cycles, against 64", rate[0], "k/s",
            rate[1], at_least(0.8)});
  }
}
SCENARIO(more_threads_not_waiting);

}  // namespace
}  // namespace bench
