// Eight processes sell one stock: first with no lock, then with one.

#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <thread>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

constexpr int sellers = 8;
constexpr int stock = 400;

struct shop {
  std::atomic<int> left = stock;
  std::atomic<int> sold = 0;
  std::atomic<bool> crash_done = false;

  // Reads, thinks and writes back, as code in front of a database does. False when sold out.
  bool sell_one() {
    const int seen = left;
    if (seen == 0) {
      return false;
    }
    std::this_thread::sleep_for(3ms);
    left = seen - 1;
    ++sold;
    return true;
  }
};

void sell_with_lock(const std::string& url, shop& store) {
  const redlatch::client client{url};
  redlatch::mutex lock{client, example::name("stock"), {.ttl = 2s}};
  for (;;) {
    const std::scoped_lock guard{lock};
    if (store.sold == stock / 4 && !store.crash_done.exchange(true)) {
      example::say("  a seller is killed while it holds the lock, which frees itself within 2 s");
      example::crash();
    }
    if (store.sold == stock / 2) {
      example::say("  halfway");
    }
    if (!store.sell_one()) {
      return;
    }
  }
}

bool play(const std::string& url) {
  const auto report = [](const shop& store) {
    example::say("  sold " + std::to_string(store.sold) + " of " + std::to_string(stock));
  };

  example::say("Without a lock:");
  auto& careless = example::shared<shop>();
  example::in_processes(sellers, [&](int) {
    while (careless.sell_one()) {
    }
  });
  report(careless);

  example::say("With redlatch::mutex:");
  auto& careful = example::shared<shop>();
  const int crashed = example::in_processes(sellers, [&](int) { sell_with_lock(url, careful); });
  report(careful);

  return careless.sold > stock && careful.sold == stock && crashed == 1;
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, play); }
