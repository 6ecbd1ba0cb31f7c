// A client's retries deliver each payment to four replicas at once. Each is booked once, and all of
// the replicas give the same receipt. One replica is killed in mid-work, and the next one is told.

#include <chrono>
#include <string>
#include <thread>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

constexpr int orders = 5;

// The hash tag puts the locks and the data in one slot of a Cluster.
std::string key(const std::string& what) { return example::name("{shop}:" + what); }

redlatch::once payments_at(const std::string& url) {
  return {redlatch::client{url}, key("payments"), {.remember = 10min, .lock = {.ttl = 2s}}};
}

// The amount is the fingerprint: an order that comes back with another amount is no retry.
std::string pay(const redlatch::once& payments, const std::string& order, const std::string& amount,
                int replica) {
  redlatch::claim claim = payments.begin(order, 30s, amount);
  if (claim.done()) {
    return claim.result();
  }
  const std::string who = "replica " + std::to_string(replica);
  if (claim.attempt() > 1) {
    example::say(who + " takes over " + order + ", and first asks the bank if it was charged");
  } else if (order == "order 2") {
    example::say(who + " is killed while it charges " + order);
    example::crash();
  }
  std::this_thread::sleep_for(20ms);  // The bank.
  std::string receipt = order + ", charged by " + who;
  claim.finish(receipt, {{"INCRBY", key("takings"), amount}, {"EXPIRE", key("takings"), "600"}});
  return receipt;
}

bool refuses_another_amount(const std::string& url) {
  try {
    pay(payments_at(url), "order 0", "999", 0);
    return false;
  } catch (const redlatch::error& failure) {
    example::say(failure.what());
    return failure.code() == redlatch::errc::conflict;
  }
}

bool run_example(const std::string& url) {
  const int crashed = example::in_processes(4, [&](int replica) {
    const redlatch::once payments = payments_at(url);
    for (int order = 0; order < orders; ++order) {
      const std::string receipt = pay(payments, "order " + std::to_string(order), "100", replica);
      example::say("replica " + std::to_string(replica) + " answers: " + receipt);
    }
  });
  const bool refused = refuses_another_amount(url);

  redlatch::mutex books{redlatch::client{url}, key("books")};
  const std::string takings = books.acquire().execute({{"GET", key("takings")}}).at(0).text;
  example::say("took " + takings + " for " + std::to_string(orders) + " orders of 100");
  return takings == std::to_string(orders * 100) && crashed == 1 && refused;
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run_example); }
