// Six processes read a cache that one of them keeps invalidating. Each version is rebuilt once, and
// nobody sees it half built.

#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <utility>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

constexpr int versions = 5;

struct cache {
  std::atomic<bool> fresh = false;
  std::array<std::atomic<int>, 2> halves{};  // Equal, except during a rebuild.
  std::atomic<int> rebuilds = 0;
  std::atomic<int> torn_reads = 0;

  void rebuild() {
    example::say("rebuild " + std::to_string(++rebuilds));
    ++halves[0];
    std::this_thread::sleep_for(20ms);
    ++halves[1];
    fresh = true;
  }
};

// Returns a read lease on a fresh cache.
redlatch::lease read_fresh(redlatch::shared_mutex& lock, cache& prices) {
  if (auto reading = lock.acquire_shared(); prices.fresh) {
    return reading;
  }
  auto writing = lock.acquire();
  if (!prices.fresh) {  // Another process may have rebuilt it while this one waited.
    prices.rebuild();
  }
  return lock.downgrade(std::move(writing));
}

bool run_example(const std::string& url) {
  auto& prices = example::shared<cache>();

  example::in_processes(6, [&](int process) {
    const redlatch::client client{url};
    redlatch::shared_mutex lock{client, example::name("prices")};
    for (int read = 0; read < versions * 10; ++read) {
      if (process == 0 && read > 0 && read % 10 == 0) {
        const redlatch::scoped_lock writing{lock};
        prices.fresh = false;
      }
      const auto reading = read_fresh(lock, prices);
      const int first_half = prices.halves[0];
      std::this_thread::sleep_for(1ms);
      prices.torn_reads += first_half == prices.halves[1] ? 0 : 1;
    }
  });

  example::say(std::to_string(prices.torn_reads) + " torn reads");
  return prices.rebuilds == versions && prices.torn_reads == 0;
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run_example); }
