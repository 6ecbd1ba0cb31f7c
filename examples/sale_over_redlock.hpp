#pragma once

// The flash sale over Redlock. Its nodes keep locks but no data, so there are no guarded commands,
// and the stock is in shared memory. fenced_store.cpp shows how such data refuses a paused seller.

#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <thread>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace example {

inline constexpr int sellers = 8;
inline constexpr int stock = 400;

inline bool sell_over_redlock(const std::string& url) {
  using namespace std::chrono_literals;
  struct shop {
    std::atomic<int> left = stock;
    std::atomic<int> sold = 0;
    std::atomic<bool> crashed = false;
  };
  auto& store = shared<shop>();
  say("With redlatch::mutex over Redlock, and the stock outside Redis:");
  const int crashed = in_processes(sellers, [&](int /*seller*/) {
    redlatch::mutex lock{redlatch::client{url}, name("stock"), {.ttl = 2s}};
    for (;;) {
      const std::scoped_lock guard{lock};
      const int seen = store.left;
      if (seen == 0) {
        return;
      }
      if (store.sold == stock / 4 && !store.crashed.exchange(true)) {
        say("  a seller is killed while it holds the lock, which frees itself within 2 s");
        crash();
      } else if (store.sold == stock / 2) {
        say("  halfway");
      }
      std::this_thread::sleep_for(3ms);
      store.left = seen - 1;
      ++store.sold;
    }
  });
  say("  sold " + std::to_string(store.sold) + " of " + std::to_string(stock));
  return store.sold == stock && crashed == 1;
}

}  // namespace example
