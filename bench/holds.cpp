// What it costs to keep very many locks.

#include <deque>
#include <latch>
#include <numeric>
#include <thread>

#include <redlatch/mutex.hpp>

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

struct upkeep {
  double lost = 0;
  double bytes_each = 0;
  double threads = 0;
  double cpu_per_acquire = 0;
  double cpu_per_renewal = 0;
};

std::string name_of(std::size_t index) {
  return "order:2026:" + std::to_string(10'000'000 + index);
}

// It takes them by lock(), which costs more memory than a lease does.
upkeep keep(const server& redis, std::size_t count, std::chrono::seconds ttl) {
  constexpr std::size_t holders = 8;
  const double threads_before = status_field("Threads");
  const redlatch::client client = connect(redis.url());
  const double memory_before = status_field("VmRSS");
  const double cpu_before = cpu_microseconds();
  std::latch taken{holders};
  std::latch measured{1};
  std::vector<std::jthread> threads;
  threads.reserve(holders);
  for (std::size_t holder = 0; holder < holders; ++holder) {
    threads.emplace_back([&, holder] {
      std::vector<redlatch::mutex> locks;
      locks.reserve(count / holders);
      for (std::size_t index = holder; index < count; index += holders) {
        locks.emplace_back(client, name_of(index), redlatch::lock_options{.ttl = ttl}).lock();
      }
      taken.count_down();
      measured.wait();
      std::ranges::for_each(locks, &redlatch::mutex::unlock);
    });
  }
  taken.wait();
  const double cpu_taken = cpu_microseconds();
  const auto renewals_before = client.stats().renewals;
  std::this_thread::sleep_for(3 * ttl);

  const redlatch::statistics stats = client.stats();
  const auto total = static_cast<double>(count);
  const upkeep found{
      .lost = std::max(static_cast<double>(stats.lost_leases),
                       total - static_cast<double>(redis.connect().call({"DBSIZE"}).integer)),
      .bytes_each = 1024 * (status_field("VmRSS") - memory_before) / total,
      .threads = status_field("Threads") - threads_before - holders,
      .cpu_per_acquire = (cpu_taken - cpu_before) / total,
      .cpu_per_renewal =
          (cpu_microseconds() - cpu_taken) / static_cast<double>(stats.renewals - renewals_before)};
  measured.count_down();
  return found;
}

// A process of its own starts with a heap that has no room to spare.
upkeep keep_apart(std::size_t count, std::chrono::seconds ttl) {
  const server redis;
  const auto found = make_shared_with_children<upkeep>();
  in_children(1, [&] { *found = keep(redis, count, ttl); });
  return *found;
}

void many_holds(benchmark::State& state) {
  while (state.KeepRunning()) {
    const upkeep few = keep_apart(100'000, 3s);
    record(state, "lost_100k",
           {"100,000 holds at ttl 3 s: lost in three ttls", few.lost, "", {}, at_most(0)});
    record(state, "bytes_100k",
           {"100,000 holds: memory each", few.bytes_each, "B", {}, at_most(450)});
    record(state, "threads", {"100,000 holds: threads", few.threads});
  }
}
SCENARIO(many_holds);

void long_million_holds(benchmark::State& state) {
  while (state.KeepRunning()) {
    const upkeep few = keep_apart(100'000, 3s);
    const upkeep many = keep_apart(1'000'000, 30s);
    record(state, "lost_1m",
           {"1,000,000 holds at ttl 30 s: lost in three ttls", many.lost, "", {}, at_most(0)});
    record(state, "bytes_1m",
           {"1,000,000 holds: memory each", many.bytes_each, "B", {}, at_most(450)});
    record(
        state, "threads",
        {"1,000,000 holds: threads, against 100,000", many.threads, "", few.threads, at_most(1)});
    record(state, "acquire",
           {"1,000,000 holds: CPU for an acquire, against 100,000", many.cpu_per_acquire, "µs",
            few.cpu_per_acquire});
    record(state, "renewal",
           {"1,000,000 holds: CPU for a renewal, against 100,000", many.cpu_per_renewal, "µs",
            few.cpu_per_renewal});
  }
}
SCENARIO(long_million_holds);

// Cuts the server off from `count` holds whose stop callbacks each take `length`. Gives how many
// callbacks began after their key had expired.
double late_stop_tokens(std::size_t count, clock::duration length) {
  const server redis;
  redlatch::test::proxy wire{redis.port()};
  const redlatch::client client = connect(wire.url());
  const redlatch::lock_options options{.ttl = 2s, .wait_for_release = false};
  std::vector<redlatch::lease> held(count);
  std::vector<clock::time_point> fired(count);
  std::latch all_fired{static_cast<std::ptrdiff_t>(count)};
  std::deque<std::stop_callback<work>> callbacks;
  for (std::size_t index = 0; index < count; ++index) {
    held[index] = redlatch::mutex{client, std::to_string(index), options}.acquire();
  }
  // After a short outage all are renewed at once, so they also end at once.
  wire.refuse();
  std::this_thread::sleep_for(700ms);
  wire.heal();
  redlatch::test::wait_until("all are renewed", [&] {
    return std::ranges::all_of(held, [](const auto& each) { return each.remaining() > 1400ms; });
  });
  wire.black_hole();
  // The tokens come only now, because many holds with tokens may be given up early in an outage.
  for (std::size_t index = 0; index < count; ++index) {
    callbacks.emplace_back(held[index].stop_token(), [&, index] {
      fired[index] = clock::now();
      all_fired.count_down();
      std::this_thread::sleep_for(length);
    });
  }
  std::vector<clock::time_point> expires(count);
  for (std::size_t index = 0; index < count; ++index) {
    const auto asked = clock::now();
    expires[index] = asked + (1ms * redis.call({"PTTL", std::to_string(index)}).integer);
  }
  all_fired.wait();
  wire.heal();
  return std::transform_reduce(fired.begin(), fired.end(), expires.begin(), 0.0, std::plus{},
                               std::greater{});
}

void stop_tokens(benchmark::State& state) {
  while (state.KeepRunning()) {
    for (const std::size_t count : {1000U, 10'000U}) {
      record(state, std::to_string(count),
             {with_commas(count) + " holds cut off, callbacks of 0.5 ms: stop tokens that are late",
              late_stop_tokens(count, 500us),
              "",
              {},
              at_most(0)});
    }
    record(state, "blocking",
           {"The same for 250 holds, callbacks of 1 s",
            late_stop_tokens(250, 1s),
            "",
            {},
            at_most(0)});
  }
}
SCENARIO(stop_tokens);

}  // namespace
}  // namespace bench
