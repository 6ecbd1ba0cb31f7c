// Six processes move money between three accounts, in opposite directions too. Each transfer locks
// both of its accounts, no money appears or vanishes, and nobody deadlocks.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <string>
#include <thread>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

using ledger = std::array<std::atomic<int>, 3>;

std::string account(std::size_t id) { return example::name("account:" + std::to_string(id)); }

void transfer(const redlatch::client& client, ledger& balances, std::size_t from, std::size_t to,
              int amount) {
  redlatch::multi_mutex both{client, {account(from), account(to)}};
  const std::scoped_lock guard{both};

  const int source = balances.at(from);
  const int target = balances.at(to);
  if (source >= amount) {
    std::this_thread::sleep_for(1ms);
    balances.at(from) = source - amount;
    balances.at(to) = target + amount;
  }
}

bool run_example(const std::string& url) {
  auto& balances = example::shared<ledger>();
  for (auto& balance : balances) {
    balance = 1000;
  }

  example::in_processes(6, [&](int process) {
    const redlatch::client client{url};
    const auto from = static_cast<std::size_t>(process % 3);
    const auto to = (from + (process < 3 ? 1 : 2)) % 3;
    for (int round = 0; round < 40; ++round) {
      transfer(client, balances, from, to, 1 + process);
    }
  });

  int total = 0;
  for (const auto& balance : balances) {
    example::say("balance " + std::to_string(balance));
    total += balance;
  }
  example::say("total " + std::to_string(total) + " of 3000");
  return total == 3000;
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run_example); }
