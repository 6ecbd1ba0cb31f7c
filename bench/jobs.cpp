// The flash sale and the repeated request, on a server that is 1 ms away.

#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>

#include <redlatch/mutex.hpp>
#include <redlatch/once.hpp>

#include "contenders.hpp"
#include "measure.hpp"
#include "results.hpp"
#include "support/eventually.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using redlatch::test::proxy;
using redlatch::test::server;

/// One try to sell an item, which says whether it did.
using seller = std::function<bool()>;

seller our_seller(const std::string& url) {
  return [lock = std::make_shared<redlatch::mutex>(connect(url), "stock")] {
    redlatch::lease lease = lock->acquire();
    const long left = std::stol(lease.execute({{"GET", "left"}}).at(0).text);
    lease.commit({{"SET", "left", std::to_string(left - 1)}});
    return true;
  };
}

seller polling_seller(int port, clock::duration pause) {
  return [sell = recipe_seller(port, "stock", "left"), pause] {
    const bool sold = sell();
    std::this_thread::sleep_for(sold ? clock::duration{} : pause);
    return sold;
  };
}

double sales_per_second(const server& redis, const std::function<seller()>& make_seller) {
  constexpr int processes = 8;
  constexpr long timed_from = 50;
  constexpr long timed_to = 450;
  struct tally {
    std::atomic<int> ready = 0;
    std::atomic<long> sold = 0;
    std::atomic<clock::time_point> began{};
    std::atomic<clock::time_point> ended{};
  };
  const auto sales = make_shared_with_children<tally>();
  redis.call({"SET", "left", "0"});
  in_children(processes, [&] {
    const seller sell = make_seller();
    ++sales->ready;
    redlatch::test::wait_until("all have started", [&] { return sales->ready == processes; });
    while (sales->sold < timed_to) {
      const long count = sell() ? ++sales->sold : 0;
      if (count == timed_from || count == timed_to) {
        (count == timed_from ? sales->began : sales->ended) = clock::now();
      }
    }
  });
  if (std::stol(redis.call({"GET", "left"}).text) != -sales->sold) {
    throw std::runtime_error{"the stock does not match the sales"};
  }
  return 1e6 * (timed_to - timed_from) / microseconds(sales->ended.load() - sales->began.load());
}

void flash_sale(benchmark::State& state) {
  const server redis;
  proxy wire{redis.port()};
  wire.delay_replies(1ms);
  const std::string url = wire.url();
  const int port = wire.port();
  while (state.KeepRunning()) {
    const auto recipe_rate = [&](clock::duration pause) {
      return sales_per_second(redis, [&] { return polling_seller(port, pause); });
    };
    const auto rates =
        median_round({[&] { return sales_per_second(redis, [&] { return our_seller(url); }); },
                      [&] { return recipe_rate(10ms); }, [&] { return recipe_rate(0ms); }},
                     5);
    record(state, "sales",
           {"8 processes sell one stock, 1 ms away, against the recipe that polls every 10 ms",
            rates[0], "sales/s", rates[1], at_least(1.7)});
    // A sale keeps the lock for two round trips with us, and for a little over three with a recipe
    // that never pauses. So this ratio cannot be much above 1.5.
    record(state, "spinning",
           {"The same, against a recipe that polls with no pause", rates[0], "sales/s", rates[2]});
  }
}
SCENARIO(flash_sale);

void repeated_request(benchmark::State& state) {
  const server redis;
  proxy wire{redis.port()};
  wire.delay_replies(1ms);
  const redlatch::once payments{connect(wire.url()), "payments"};
  int orders = 0;
  const auto pay = [&](int order) {
    payments.run(std::to_string(order), 3s, [] { return "paid"; });
  };
  const auto requests_of = [&](const work& call) {
    constexpr int calls = 200;
    const long long before = wire.requests();
    for (int index = 0; index < calls; ++index) {
      call();
    }
    return static_cast<double>(wire.requests() - before) / calls;
  };
  const work first = [&] { pay(++orders); };
  const work repeat = [&] { pay(1); };
  first();
  while (state.KeepRunning()) {
    record(state, "first",
           {.work = "once: round trips the first time",
            .value = requests_of(first),
            .goal = at_most(2)});
    record(state, "repeat",
           {.work = "once: round trips for a repeat",
            .value = requests_of(repeat),
            .goal = at_most(1)});
    const auto us = times({first, recipe(wire.port())("recipe", usual_ttl)}, 9, 50);
    record(state, "time",
           {"once, the first time, 1 ms away, against a recipe cycle", us[0], "µs", us[1]});
  }
}
SCENARIO(repeated_request);

}  // namespace
}  // namespace bench
