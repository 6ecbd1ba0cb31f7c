// A program that is built twice: from the last release, and from this code.
//
//   peer URL KIND NAME try       Prints "got FENCE" or "busy".
//   peer URL KIND NAME hold      Waits, prints "got FENCE", and releases at SIGUSR1.
//   peer URL KIND NAME cycle N   Holds N times, and prints "BEGIN END FENCE" for each.
//
// The fence is 0 for a kind that has none. Times are those of `redlatch::clock`.

#include <pthread.h>

#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <redlatch/redlatch.hpp>

namespace {

using namespace std::chrono_literals;

std::optional<redlatch::lease> take(const redlatch::client& client, const std::string& kind,
                                    const std::string& name, std::chrono::seconds timeout) {
  const auto from = [&](auto&& lock) { return lock.try_acquire_for(timeout); };
  const std::map<std::string, std::function<std::optional<redlatch::lease>()>> kinds{
      {"mutex", [&] { return from(redlatch::mutex{client, name}); }},
      {"recursive", [&] { return from(redlatch::recursive_mutex{client, name}); }},
      {"fair", [&] { return from(redlatch::fair_mutex{client, name}); }},
      {"multi", [&] { return from(redlatch::multi_mutex{client, {name, name + ":second"}}); }},
      {"striped", [&] { return from(redlatch::striped_mutex{client, name, 8}.for_key("key")); }},
      {"redisson", [&] { return from(redlatch::redisson_mutex{client, name}); }},
      {"permit", [&] { return from(redlatch::semaphore{client, name, 1}); }},
      {"write", [&] { return from(redlatch::shared_mutex{client, name}); }},
      {"read",
       [&] { return redlatch::shared_mutex{client, name}.try_acquire_shared_for(timeout); }},
  };
  return kinds.at(kind)();
}

std::uint64_t fence_of(const redlatch::lease& lease, const std::string& kind) {
  return kind == "read" || kind == "permit" ? 0 : lease.fence();
}

auto now() { return redlatch::clock::now().time_since_epoch().count(); }

int run(const std::vector<std::string>& words) {
  sigset_t release_signal{};
  sigemptyset(&release_signal);
  sigaddset(&release_signal, SIGUSR1);
  ::pthread_sigmask(SIG_BLOCK, &release_signal, nullptr);

  const redlatch::client client{words.at(1)};
  const std::string& kind = words.at(2);
  const std::string& action = words.at(4);
  for (int left = action == "cycle" ? std::stoi(words.at(5)) : 1; left > 0; --left) {
    auto lease = take(client, kind, words.at(3), action == "try" ? 0s : 60s);
    if (!lease) {
      std::cout << "busy\n";
      return 1;
    }
    const auto begin = now();
    const std::uint64_t fence = fence_of(*lease, kind);
    if (action == "cycle") {
      std::this_thread::sleep_for(1ms);
      std::cout << begin << ' ' << now() << ' ' << fence << '\n';
    } else {
      std::cout << "got " << fence << '\n' << std::flush;
    }
    if (int number = 0; action == "hold") {
      ::sigwait(&release_signal, &number);
    }
    if (lease->release() != redlatch::release_result::released) {
      return 2;
    }
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv, argv + argc});
  } catch (const std::exception& problem) {
    std::cerr << problem.what() << '\n';
    return 3;
  }
}
