// What very many holds and waits cost. Each is measured in a child process, before any other
// scenario runs. A later child would inherit free blocks of the heap, and seem to need less memory.

#include <latch>
#include <thread>

#include <redlatch/mutex.hpp>

#include "contenders.hpp"
#include "measure.hpp"
#include "results.hpp"
#include "support/eventually.hpp"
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

struct cost_of_waits {
  double bytes_each = 0;
  double added_threads = 0;
};

cost_of_waits keep_waiting(const std::string& url) {
  constexpr std::size_t names = 1000;
  constexpr std::size_t each_name = 100;
  const redlatch::client holder = connect(url);
  const redlatch::client client = connect(url);
  std::vector<redlatch::lease> held;
  std::vector<redlatch::mutex> locks;
  for (std::size_t index = 0; index < names; ++index) {
    const std::string name = "order:" + std::to_string(index);
    held.push_back(redlatch::mutex{holder, name}.acquire());
    if (locks.emplace_back(client, name).try_acquire()) {
      throw std::runtime_error{"a held lock was free"};
    }
  }
  const double threads_before = status_field("Threads");
  const double memory_before = status_field("VmRSS");
  for (std::size_t round = 0; round < each_name; ++round) {
    for (redlatch::mutex& lock : locks) {
      lock.async_acquire().start([](const std::exception_ptr&, const redlatch::lease&) {});
    }
  }
  for (const redlatch::mutex& lock : locks) {
    redlatch::test::wait_until("every wait is in its queue",
                               [&] { return holder.inspect(lock.name()).waiters == each_name; });
  }
  const cost_of_waits found{1024 * (status_field("VmRSS") - memory_before) / (names * each_name),
                            status_field("Threads") - threads_before};
  client.close();
  return found;
}

void open_waits(benchmark::State& state) {
  while (state.KeepRunning()) {
    const server redis;
    const auto found = make_shared_with_children<cost_of_waits>();
    in_children(1, [&] { *found = keep_waiting(redis.url()); });
    const std::string row = "100,000 open waits on 1,000 names: ";
    record(state, "bytes", {row + "memory each", found->bytes_each, "B", {}, at_most(1000)});
    record(state, "threads", {row + "added threads", found->added_threads, "", {}, at_most(0)});
  }
}
SCENARIO(open_waits);

}  // namespace
}  // namespace bench
