// A client's retries deliver each request to four replicas at once, and the card is charged once.
// The lock keeps the copies apart; the record that is read under it tells that the work is done.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <string>
#include <thread>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

struct order {
  std::atomic<bool> paid = false;
  std::atomic<int> charges = 0;
};

// True if this call did the work.
bool handle(const redlatch::client& client, std::size_t id, order& record) {
  redlatch::mutex lock{client, example::name("order:" + std::to_string(id))};
  return redlatch::with_lock(lock, 20s, [&] {
    if (record.paid) {
      return false;
    }
    ++record.charges;
    std::this_thread::sleep_for(20ms);
    record.paid = true;
    return true;
  });
}

bool play(const std::string& url) {
  auto& orders = example::shared<std::array<order, 5>>();

  example::in_processes(4, [&](int replica) {
    const redlatch::client client{url};
    for (std::size_t id = 0; id < orders.size(); ++id) {
      if (handle(client, id, orders.at(id))) {
        example::say("replica " + std::to_string(replica) + " charged order " + std::to_string(id));
      }
    }
  });

  return std::ranges::all_of(orders, [](const order& each) { return each.charges == 1; });
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, play); }
