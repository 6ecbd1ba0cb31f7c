// What a lock costs when nobody else wants it.

#include <atomic>
#include <thread>

#include <redlatch/locks.hpp>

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

void one_thread(benchmark::State& state) {
  const server redis;
  while (state.KeepRunning()) {
    const work plain = recipe(redis.port())("recipe", usual_ttl);
    const auto us = times({ours({redis.port()})("ours", usual_ttl), plain}, 200, 100);
    result row{"lock + unlock, one thread, against the recipe", us[0], "µs", us[1], at_most(1.10)};
    if (const contender other = peer({redis.port()})) {
      const auto pair = times({other("peer", usual_ttl), plain}, 20, 50);
      row.peer = pair[0] / pair[1];
    }
    record(state, "ratio", row);
  }
}
SCENARIO(one_thread);

void many_threads(benchmark::State& state) {
  const server redis;
  while (state.KeepRunning()) {
    std::vector trials{threaded_rate(ours({redis.port()}), "ours:", 64, 400ms),
                       threaded_rate(recipe(redis.port()), "recipe:", 64, 400ms)};
    if (const contender other = peer({redis.port()}, 64)) {
      trials.push_back(threaded_rate(other, "peer:", 64, 400ms));
    }
    const auto rate = median_round(trials, 7);
    record(state, "ratio",
           {"64 threads, 64 names: cycles, against the recipe", rate[0], "k/s", rate[1],
            at_least(2.5), rate.size() > 2 ? std::optional{rate[2] / rate[1]} : std::nullopt});
  }
}
SCENARIO(many_threads);

void few_threads(benchmark::State& state) {
  const server redis;
  while (state.KeepRunning()) {
    for (const std::size_t count : {2U, 4U}) {
      const auto rate = median_round({threaded_rate(ours({redis.port()}), "ours:", count, 150ms),
                                      threaded_rate(recipe(redis.port()), "recipe:", count, 150ms)},
                                     7);
      const std::string threads = std::to_string(count);
      record(state, threads,
             {threads + " threads, a name each: cycles, against the recipe", rate[0], "k/s",
              rate[1], at_least(1)});
    }
  }
}
SCENARIO(few_threads);

// A thread that yields to one of these loses a whole time slice.
void threads_on_busy_cores(benchmark::State& state) {
  const server redis;
  const thread_group busy{std::thread::hardware_concurrency(),
                          [](std::size_t, const std::stop_token& stop) {
                            while (!stop.stop_requested()) {
                            }
                          }};
  while (state.KeepRunning()) {
    const auto rate = median_round({threaded_rate(ours({redis.port()}), "ours:", 16, 400ms),
                                    threaded_rate(recipe(redis.port()), "recipe:", 16, 400ms)},
                                   5);
    record(state, "ratio",
           {"16 threads while other work fills every core: cycles, against the recipe", rate[0],
            "k/s", rate[1], at_least(0.5)});
  }
}
SCENARIO(threads_on_busy_cores);

void every_kind(benchmark::State& state) {
  const server redis;
  const redlatch::client client = connect(redis.url());
  redlatch::mutex plain{client, "plain"};
  redlatch::recursive_mutex recursive{client, "recursive"};
  redlatch::fair_mutex fair{client, "fair"};
  redlatch::shared_mutex shared{client, "shared"};
  redlatch::semaphore permits{client, "permits", 10};
  redlatch::multi_mutex multi{client, {"one", "two"}};
  redlatch::striped_mutex striped{client, "striped", 10};
  redlatch::redisson_mutex redisson{client, "redisson"};
  const auto cycle = [](redlatch::leasable& lock) { return [&lock] { lock.acquire().release(); }; };
  const std::vector<std::pair<std::string, work>> kinds{
      {"recursive_mutex", cycle(recursive)},
      {"fair_mutex", cycle(fair)},
      {"shared_mutex, writing", cycle(shared)},
      {"shared_mutex, reading", [&] { shared.acquire_shared().release(); }},
      {"semaphore", cycle(permits)},
      {"multi_mutex of two", cycle(multi)},
      {"striped_mutex", [&] { striped.for_key("sku-42").acquire().release(); }},
      {"redisson_mutex", cycle(redisson)}};
  while (state.KeepRunning()) {
    for (const auto& [name, piece] : kinds) {
      const auto us = times({piece, cycle(plain)}, 100, 40);
      record(state, name, {name + ", against mutex", us[0], "µs", us[1], at_most(1.3)});
    }
  }
}
SCENARIO(every_kind);

void five_nodes(benchmark::State& state) {
  // The first stands alone, and the others make the quorum.
  std::vector<server> servers(6);
  std::vector<redlatch::test::proxy> wires;
  std::vector<int> ports;
  for (const server& each : servers) {
    wires.emplace_back(each.port()).delay_replies(1ms);
    ports.push_back(wires.back().port());
  }
  const std::vector<int> five(ports.begin() + 1, ports.end());
  constexpr auto ttl = 1s;
  redlatch::test::wait_until("the nodes are older than the ttl", [&] {
    return std::stoi(servers.back().info("uptime_in_seconds")) > 2;
  });
  const work single = ours({ports[0]})("ours", ttl);
  const work quorum = ours(five)("ours", ttl);
  while (state.KeepRunning()) {
    auto us = times({quorum, single}, 40, 10);
    result row{"Redlock on 5 nodes 1 ms away, against one node", us[0], "µs", us[1], at_most(1.3)};
    if (const contender other = peer(five)) {
      const auto pair = times({other("peer", ttl), peer({ports[0]})("peer", ttl)}, 5, 10);
      row.peer = pair[0] / pair[1];
    }
    record(state, "all_up", row);

    servers[1].freeze();
    servers[2].freeze();
    us = times({quorum, single}, 60, 10);
    record(state, "two_frozen", {"The same with 2 nodes frozen", us[0], "µs", us[1], at_most(1.3)});
  }
}
SCENARIO(five_nodes);

}  // namespace
}  // namespace bench
