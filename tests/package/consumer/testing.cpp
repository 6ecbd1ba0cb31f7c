#include <iostream>

#include <redlatch/mutex.hpp>
#include <redlatch/testing.hpp>

int main() {
  redlatch::testing::server redis;
  redlatch::mutex lock{redis.client(), "consumer"};
  const auto lease = lock.acquire();
  const bool held = lease.valid();
  redis.lose("consumer");
  std::cout << (held && !lease.valid() ? "locked and lost\n" : "wrong\n");
}
