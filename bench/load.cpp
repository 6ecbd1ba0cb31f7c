// What stalls, distance and large numbers cost. Each is measured at a usual size and at ten times
// that.

#include <algorithm>
#include <atomic>
#include <deque>
#include <span>
#include <thread>

#include <redlatch/multi_mutex.hpp>
#include <redlatch/mutex.hpp>
#include <redlatch/semaphore.hpp>

#include "contenders.hpp"
#include "measure.hpp"
#include "results.hpp"
#include "support/deployment.hpp"
#include "support/eventually.hpp"
#include "support/proxy.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using redlatch::lease;
using redlatch::test::deployment;
using redlatch::test::process;
using redlatch::test::proxy;
using redlatch::test::server;
using redlatch::test::topology;
using redlatch::test::wait_until;

std::vector<lease> hold_many(const redlatch::client& client, std::size_t count,
                             std::chrono::milliseconds ttl) {
  std::vector<lease> held;
  held.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    held.push_back(
        redlatch::mutex{client, "held:" + std::to_string(index), {.ttl = ttl}}.acquire());
  }
  return held;
}

double count_lost(const std::vector<lease>& held) {
  return static_cast<double>(std::ssize(held) - std::ranges::count_if(held, &lease::valid));
}

struct contest {
  std::atomic<long> holds = 0;
  std::atomic<std::size_t> ready = 0;
  std::atomic<int> holder = 0;
};

int contend(const server& redis, contest& shared) {
  redlatch::mutex lock{connect(redis.url()), "prize"};
  for (bool first = true;; first = false) {
    const lease held = lock.acquire();
    shared.holder = ::getpid();
    shared.ready += first ? 1 : 0;
    std::this_thread::sleep_for(2ms);
    ++shared.holds;
    shared.holder = 0;
  }
}

// No lock can go on while its holder is stopped, so a process is stopped only while it waits.
void stop_while_it_waits(process& victim, const contest& shared) {
  for (victim.pause(); shared.holder == victim.pid(); victim.pause()) {
    victim.resume();
    std::this_thread::sleep_for(3ms);
  }
}

result rate_with_stopped_processes(std::size_t count) {
  const server redis;
  const auto shared = make_shared_with_children<contest>();
  std::vector<process> children;
  children.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    children.push_back(process::fork([&] { return contend(redis, *shared); }));
  }
  wait_until("all have held the lock", [&] { return shared->ready == count; });
  const double undisturbed = rate_during(shared->holds, 1s);
  const std::span victims{children.data(), count / 8};
  const double disturbed = rate_during(shared->holds, [&] {
    for (int second = 0; second < 4; ++second) {
      std::ranges::for_each(victims, [&](process& each) { stop_while_it_waits(each, *shared); });
      std::this_thread::sleep_for(900ms);
      std::ranges::for_each(victims, &process::resume);
      std::this_thread::sleep_for(100ms);
    }
  });
  return {with_commas(victims.size()) + " of " + with_commas(count) +
              " processes stopped 90% of the time: holds, against none stopped",
          disturbed, "/s", undisturbed, at_least(0.5)};
}

void stopped_waiters(benchmark::State& state) {
  while (state.KeepRunning()) {
    record(state, "8", rate_with_stopped_processes(8));
    record(state, "80", rate_with_stopped_processes(80));
  }
}
SCENARIO(stopped_waiters);

// Acquires a second, with each thread on a name of its own.
double acquire_rate(const redlatch::client& client, std::size_t count, clock::duration period) {
  std::atomic<long> acquires = 0;
  const thread_group threads{count, [&](std::size_t index, const std::stop_token& stop) {
                               redlatch::mutex lock{client, std::to_string(index)};
                               while (const auto held = lock.acquire(stop)) {
                                 ++acquires;
                               }
                             }};
  std::this_thread::sleep_for(100ms);
  return rate_during(acquires, period);
}

void distant_replica(benchmark::State& state) {
  const server master;
  proxy wire{master.port()};
  const server replica{{.config = {"replicaof 127.0.0.1 " + std::to_string(wire.port())}}};
  wait_until("the replica is in sync", [&] { return replica.info("master_link_status") == "up"; });
  const redlatch::client client = connect(master.url("min_replicas=1"));
  while (state.KeepRunning()) {
    wire.delay_replies(2ms);
    acquire_rate(client, 1, 100ms);
    const double alone = acquire_rate(client, 1, 500ms);
    for (const std::size_t count : {64U, 640U}) {
      record(
          state, std::to_string(count),
          {"min_replicas, 2 ms away: acquires of " + with_commas(count) + " threads, against one",
           acquire_rate(client, count, 700ms), "/s", alone, at_least(10)});
    }
    for (const std::size_t count : {128U, 1280U}) {
      wire.heal();
      const std::vector<lease> others = hold_many(client, 20, 1500ms);
      wire.delay_replies(20ms);
      acquire_rate(client, count, 2s);
      record(
          state, "lost_" + std::to_string(count),
          {"min_replicas, 20 ms away: other holds lost beside " + with_commas(count) + " threads",
           count_lost(others),
           "",
           {},
           at_most(0)});
    }
  }
}
SCENARIO(distant_replica);

struct recovery {
  double cpu_each = 0;
  double seconds = 0;
  double lost = 0;
};

// The freeze is longer than the queue's expiry, so every waiter must queue again.
recovery recover_from_a_freeze(std::size_t count) {
  server redis;
  const redlatch::client client = connect(redis.url());
  const redlatch::client observer = connect(redis.url());
  redlatch::mutex lock{client, "prize"};
  const lease gate = lock.acquire();
  const thread_group threads{count, [&](std::size_t, const std::stop_token& stop) {
                               static_cast<void>(lock.acquire(stop));
                             }};
  const auto all_wait = [&] { return observer.inspect("prize").waiters == count; };
  wait_until("all wait", all_wait);
  const std::vector<lease> others = hold_many(client, 20, 6s);

  const double cpu_before = cpu_microseconds();
  redis.freeze();
  std::this_thread::sleep_for(3200ms);
  redis.thaw();
  const auto thawed = clock::now();
  wait_until("all wait again", all_wait, 1min);
  return {.cpu_each = (cpu_microseconds() - cpu_before) / static_cast<double>(count),
          .seconds = microseconds(clock::now() - thawed) / 1e6,
          .lost = static_cast<double>(std::ssize(others) -
                                      std::ranges::count_if(others, &lease::verify))};
}

void frozen_server(benchmark::State& state) {
  while (state.KeepRunning()) {
    const recovery few = recover_from_a_freeze(1000);
    const recovery many = recover_from_a_freeze(10'000);
    record(state, "cpu",
           {"10,000 waiters through a 3.2 s freeze: client CPU each, against 1,000", many.cpu_each,
            "µs", few.cpu_each, at_most(2)});
    record(
        state, "time",
        {"The same: time until all are queued again", many.seconds, "s", few.seconds, at_most(20)});
    record(state, "lost", {"The same: other holds lost", few.lost + many.lost, "", {}, at_most(0)});
  }
}
SCENARIO(frozen_server);

void many_names_on_cluster(benchmark::State& state) {
  deployment nodes{{.shape = topology::cluster, .failure_timeout = 30s}};
  std::deque<proxy> wires;
  for (const server& node : nodes.servers()) {
    wires.emplace_back(node.port()).delay_replies(2ms);
    node.call({"CONFIG", "SET", "cluster-announce-port", std::to_string(wires.back().port())});
  }
  wait_until(
      "the first node names every proxy",
      [&] {
        const std::string known = nodes.servers().front().call({"CLUSTER", "NODES"}).text;
        return std::ranges::all_of(wires, [&](const proxy& each) {
          return known.find(each.address()) != std::string::npos;
        });
      },
      1min);
  const redlatch::client client = connect(nodes.url_through({wires.front().address()}));
  const double io_timeout = microseconds(redlatch::client_options{}.io_timeout) / 1000;
  while (state.KeepRunning()) {
    for (const std::size_t count : {100U, 1000U}) {
      std::vector<std::string> names(count);
      std::ranges::generate(names, [next = count]() mutable { return std::to_string(next++); });
      redlatch::multi_mutex lock{client, names};
      const auto start = clock::now();
      const auto held = lock.try_acquire_for(15s);
      record(
          state, std::to_string(count),
          {"multi_mutex of " + with_commas(count) + " on a Cluster 2 ms away, against io_timeout",
           microseconds(clock::now() - start) / 1000, "ms", io_timeout, at_most(0.25)});
    }
  }
}
SCENARIO(many_names_on_cluster);

// The server's CPU for one second of a client that tries `SET NX` every 100 ms.
double cpu_of_a_poller(const server& redis) {
  constexpr int tries = 5000;
  const double before = cpu_microseconds(redis);
  for (int index = 0; index < tries; ++index) {
    redis.call({"SET", "held:0", "a token", "NX", "PX", "30000"});
  }
  return 10 * (cpu_microseconds(redis) - before) / tries;
}

result cpu_of_waiters(std::size_t count, target goal) {
  const server redis;
  const std::vector<lease> held = hold_many(connect(redis.url()), count, 10min);
  const double poller = cpu_of_a_poller(redis);
  const redlatch::client client = connect(redis.url());
  const thread_group threads{
      count, [&](std::size_t index, const std::stop_token& stop) {
        static_cast<void>(redlatch::mutex{client, "held:" + std::to_string(index)}.acquire(stop));
      }};
  wait_until("all wait", [&] {
    return std::cmp_equal(redis.call({"DBSIZE"}).integer, 3 * count);  // Key, queue and records.
  });
  std::this_thread::sleep_for(1s);
  const double before = cpu_microseconds(redis);
  std::this_thread::sleep_for(2s);
  return {"A waiter on each of " + with_commas(count) + " names: server CPU each, against a poller",
          (cpu_microseconds(redis) - before) / 2 / static_cast<double>(count), "µs/s", poller,
          goal};
}

result waits_that_fail_over_redlock(std::size_t count) {
  const deployment nodes{{.shape = topology::redlock}};
  const std::string url = nodes.url("restart_guard=false");
  const std::vector<lease> held = hold_many(connect(url), count, 10min);
  const redlatch::client client = connect(url);
  std::atomic<int> failed = 0;
  {
    const thread_group threads{count, [&](std::size_t index, const std::stop_token&) {
                                 try {
                                   redlatch::mutex lock{client, "held:" + std::to_string(index)};
                                   failed += lock.try_acquire_for(1500ms) ? 1 : 0;
                                 } catch (const redlatch::error&) {
                                   ++failed;
                                 }
                               }};
  }
  return {"The same over Redlock: waits that end in an error, of " + with_commas(count),
          static_cast<double>(failed),
          "",
          {},
          at_most(0)};
}

void waiters_on_many_names(benchmark::State& state) {
  while (state.KeepRunning()) {
    // The fewer the waiters, the fewer share the cost of one request.
    for (const auto& [count, most] : {std::pair{500U, 0.8}, std::pair{5000U, 0.35}}) {
      record(state, std::to_string(count), cpu_of_waiters(count, at_most(most)));
      record(state, "errors_" + std::to_string(count), waits_that_fail_over_redlock(count));
    }
  }
}
SCENARIO(waiters_on_many_names);

double server_cpu_per_permit(std::int64_t count) {
  deployment nodes{{.shape = topology::redlock}};
  redlatch::semaphore permits{
      connect(nodes.url("restart_guard=false")), "pool", count, {.ttl = 10min}};
  const double before = cpu_microseconds(nodes.servers().front());
  std::vector<lease> held(static_cast<std::size_t>(count));
  std::ranges::generate(held, [&] { return permits.acquire(); });
  return (cpu_microseconds(nodes.servers().front()) - before) / static_cast<double>(count);
}

void large_redlock_semaphore(benchmark::State& state) {
  while (state.KeepRunning()) {
    record(state, "ratio",
           {"Filling a Redlock semaphore of 10,000: server CPU each, against 1,000",
            server_cpu_per_permit(10'000), "µs", server_cpu_per_permit(1000), at_most(1.5)});
  }
}
SCENARIO(large_redlock_semaphore);

}  // namespace
}  // namespace bench
