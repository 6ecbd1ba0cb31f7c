// What it costs to pass one lock among many.

#include <array>
#include <atomic>
#include <cmath>
#include <future>
#include <thread>

#include <redlatch/fair_mutex.hpp>
#include <redlatch/shared_mutex.hpp>

#include "contenders.hpp"
#include "measure.hpp"
#include "results.hpp"
#include "support/eventually.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using redlatch::test::server;
using library = std::function<contender(int port)>;

contender our_library(int port) { return ours({port}); }
contender peer_library(int port) { return peer({port}); }

// Written by whoever holds the lock.
struct race_log {
  static constexpr std::size_t most = 20'000;
  std::atomic<int> ready = 0;
  std::atomic<std::size_t> holds = 0;
  std::atomic<int> last_holder = 0;
  std::atomic<clock::time_point> unlocked{};
  std::size_t passes = 0;
  std::array<double, most> waits{};
  std::array<double, most> gaps{};
};

struct race_result {
  std::vector<double> waits;
  /// From an unlock until another process runs with the lock.
  std::vector<double> gaps;
};

void take_turns(race_log& log, const any_lock& lock, int processes, std::size_t holds) {
  lock();
  ++log.ready;
  redlatch::test::wait_until("all are connected", [&] { return log.ready == processes; });
  const int self = ::getpid();
  for (bool more = true; more;) {
    const auto asked = clock::now();
    lock.lock();
    const auto got = clock::now();
    more = log.holds < holds;
    if (more) {
      log.waits.at(log.holds++) = microseconds(got - asked);
      const int before = log.last_holder.exchange(self);
      if (before != self && before != 0) {
        log.gaps.at(log.passes++) = microseconds(got - log.unlocked.load());
      }
      while (clock::now() < got + 200us) {
      }
    }
    log.unlocked = clock::now();
    lock.unlock();
  }
}

race_result race(const library& contestant, int port, int processes, std::size_t holds,
                 const std::shared_ptr<race_log>& log = make_shared_with_children<race_log>()) {
  in_children(processes,
              [&] { take_turns(*log, contestant(port)("prize", usual_ttl), processes, holds); });
  return {{log->waits.begin(), log->waits.begin() + log->holds.load()},
          {log->gaps.begin(), log->gaps.begin() + log->passes}};
}

void hand_over(benchmark::State& state) {
  const server redis;
  while (state.KeepRunning()) {
    const work plain = recipe(redis.port())("recipe", usual_ttl);
    std::vector<double> gaps;
    std::vector<double> waits;
    std::vector<double> cycles;
    for (int round = 0; round < 5; ++round) {
      const race_result run = race(our_library, redis.port(), 8, 4000);
      gaps.insert(gaps.end(), run.gaps.begin(), run.gaps.end());
      waits.insert(waits.end(), run.waits.begin(), run.waits.end());
      cycles.push_back(times({plain}, 25, 100).front());
    }
    const double cycle = percentile(cycles, 0.5);
    result gap{"8 processes: unlock to next holder, against a recipe cycle", percentile(gaps, 0.5),
               "µs", cycle, at_most(1.25)};
    result tail{"8 processes: p99 wait, against the median wait", percentile(waits, 0.99), "µs",
                percentile(waits, 0.5), at_most(2.5)};
    if (peer({redis.port()})) {
      const race_result run = race(peer_library, redis.port(), 8, 4000);
      gap.peer = percentile(run.gaps, 0.5) / cycle;
      tail.peer = percentile(run.waits, 0.99) / percentile(run.waits, 0.5);
    }
    record(state, "gap", gap);
    record(state, "tail", tail);
  }
}
SCENARIO(hand_over);

// It counts in the middle of the race, when every process is connected and none has left.
double requests_per_hold(const library& contestant, const server& redis) {
  const redlatch::test::proxy counter{redis.port()};
  const auto log = make_shared_with_children<race_log>();
  const auto count_at = [&](std::size_t holds) {
    redlatch::test::wait_until("the race goes on", [&] { return log->holds >= holds; }, 2min);
    return std::pair{static_cast<double>(counter.requests()), static_cast<double>(log->holds)};
  };
  auto racing =
      std::async(std::launch::async, [&] { race(contestant, counter.port(), 32, 4000, log); });
  const auto [requests_before, holds_before] = count_at(500);
  const auto [requests, holds] = count_at(3500);
  racing.get();
  // A few requests are under way at each count, so a second decimal would be noise.
  return std::round(10 * (requests - requests_before) / (holds - holds_before)) / 10;
}

void herd(benchmark::State& state) {
  const server redis;
  while (state.KeepRunning()) {
    result row{.work = "32 processes: requests for each acquisition",
               .value = requests_per_hold(our_library, redis),
               .goal = at_most(3)};
    if (peer({redis.port()})) {
      row.peer = requests_per_hold(peer_library, redis);
    }
    record(state, "requests", row);
  }
}
SCENARIO(herd);

// The microseconds for each hold while `count` threads go round one queue.
double time_per_turn(const redlatch::client& client, std::size_t count) {
  redlatch::fair_mutex lock{client, "queue"};
  std::optional<redlatch::lease> gate = lock.acquire();
  std::atomic<long> turns = 0;
  const thread_group threads{count, [&](std::size_t, const std::stop_token& stop) {
                               while (const auto held = lock.acquire(stop)) {
                                 ++turns;
                               }
                             }};
  redlatch::test::wait_until("all wait", [&] { return client.inspect("queue").waiters == count; });
  gate.reset();
  return 1e6 / rate_during(turns, 1s);
}

void crowds(benchmark::State& state) {
  const server redis;
  const redlatch::client client = connect(redis.url());
  while (state.KeepRunning()) {
    redlatch::shared_mutex few{client, "few"};
    redlatch::shared_mutex many{client, "many"};
    std::vector<redlatch::lease> readers;
    readers.reserve(10'010);
    for (int index = 0; index < 10'010; ++index) {
      readers.push_back((index < 10 ? few : many).acquire_shared());
    }
    auto us =
        times({[&] { many.acquire_shared().release(); }, [&] { few.acquire_shared().release(); }},
              40, 100);
    record(state, "readers",
           {"A read among 10,000 readers, against 10", us[0], "µs", us[1], at_most(2)});
    readers.clear();

    us = median_round(
        {[&] { return time_per_turn(client, 10'000); }, [&] { return time_per_turn(client, 10); }},
        3);
    record(state, "waiters",
           {"A turn among 10,000 waiters, against 10", us[0], "µs", us[1], at_most(2)});
  }
}
SCENARIO(crowds);

}  // namespace
}  // namespace bench
