#include <iostream>

#include <redlatch/redlatch.hpp>

bool is_busy(redlatch::mutex& lock);

int main(int argc, char** argv) {
  try {
    const redlatch::client client{argc > 1 ? argv[1] : ""};
    redlatch::mutex lock{client, "consumer"};
    auto lease = lock.acquire();
    const bool excluded = is_busy(lock);
    lease.release();
    std::cout << (excluded && !is_busy(lock) ? "locked and released\n" : "wrong\n");
  } catch (const redlatch::error& failure) {
    std::cout << failure.what() << '\n';
  }
}
