// Whether the holders of many locks are told in time when all of them are lost.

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
