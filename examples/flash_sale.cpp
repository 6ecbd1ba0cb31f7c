// Eight processes sell one stock that is kept in Redis: first without a common lock, then with one.
// One seller is paused past its lease and another is killed, and still exactly the stock is sold.

#include <atomic>
#include <chrono>
#include <string>
#include <thread>

#include <redlatch/redlatch.hpp>

#include "example.hpp"
#include "sale_over_redlock.hpp"

namespace {

using namespace std::chrono_literals;
using example::sellers;
using example::stock;

// The hash tag puts the lock and the data in one slot of a Cluster.
std::string key(const std::string& what) { return example::name("{sku42}:" + what); }

struct mishaps {
  std::atomic<bool> paused = false;
  std::atomic<bool> refused = false;
  std::atomic<bool> crashed = false;
};

// Reads, thinks and writes back. False when sold out.
template <class Think>
bool sell_one(redlatch::mutex& lock, Think think) {
  redlatch::lease lease = lock.acquire();
  const int left = std::stoi(lease.execute({{"GET", key("left")}}).at(0).text);
  if (left == 0) {
    return false;
  }
  think(stock - left);
  lease.commit({{"SET", key("left"), std::to_string(left - 1), "KEEPTTL"}, {"INCR", key("sold")}});
  return true;
}

void sell_without_common_lock(const std::string& url, int seller) {
  redlatch::mutex own{redlatch::client{url}, key("seller:" + std::to_string(seller))};
  while (sell_one(own, [](int /*sold*/) { std::this_thread::sleep_for(1ms); })) {
  }
}

void sell_with_lock(const std::string& url, mishaps& seen) {
  redlatch::mutex lock{redlatch::client{url}, key("lock"), {.ttl = 2s}};
  bool was_paused = false;
  const auto think = [&](int sold) {
    if (sold == stock / 8 && !seen.paused.exchange(true)) {
      example::say("  a seller has read the stock, and is paused for 3 s; its lease lasts 2 s");
      example::pause_for(3s);
      was_paused = true;
    } else if (sold == stock / 4 && !seen.crashed.exchange(true)) {
      example::say("  a seller is killed while it holds the lock, which frees itself within 2 s");
      example::crash();
    } else if (sold == stock / 2) {
      example::say("  halfway");
    }
    std::this_thread::sleep_for(3ms);
  };
  int failures = 0;
  for (bool more = true; more; was_paused = false) {
    try {
      more = sell_one(lock, think);
    } catch (const redlatch::error& failure) {
      if (failure.code() == redlatch::errc::lease_lost && was_paused) {
        example::say("  the paused seller wakes up, and its write is refused");
        seen.refused = true;
      }
      // After each of these the sale was made whole or not at all, so the next one is safe.
      const bool may_pass = failure.code() == redlatch::errc::lease_lost ||
                            failure.code() == redlatch::errc::unavailable ||
                            failure.code() == redlatch::errc::outcome_unknown;
      if (!may_pass || ++failures > 5) {
        throw;
      }
    }
  }
}

void reset_stock(const std::string& url) {
  redlatch::mutex lock{redlatch::client{url}, key("lock")};
  lock.acquire().commit({{"SET", key("left"), std::to_string(stock), "EX", "600"},
                         {"SET", key("sold"), "0", "EX", "600"}});
}

int count_sales(const std::string& url) {
  redlatch::mutex lock{redlatch::client{url}, key("lock")};
  const int sold = std::stoi(lock.acquire().execute({{"GET", key("sold")}}).at(0).text);
  example::say("  sold " + std::to_string(sold) + " of " + std::to_string(stock));
  return sold;
}

bool run_example(const std::string& url) {
  if (url.find("+redlock://") != std::string::npos) {
    return example::sell_over_redlock(url);
  }
  example::say("Without a common lock:");
  reset_stock(url);
  example::in_processes(sellers, [&](int seller) { sell_without_common_lock(url, seller); });
  const int careless = count_sales(url);

  example::say("With redlatch::mutex and guarded commands:");
  reset_stock(url);
  auto& seen = example::shared<mishaps>();
  const int crashed = example::in_processes(sellers, [&](int) { sell_with_lock(url, seen); });
  const int careful = count_sales(url);

  return careless > stock && careful == stock && crashed == 1 && seen.refused;
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run_example); }
