#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <redlatch/basic_client.hpp>

namespace bench {

/// A lock of any contender.
struct any_lock {
  std::function<void()> lock;
  std::function<void()> unlock;

  /// One lock and unlock.
  void operator()() const {
    lock();
    unlock();
  }
};

/// Makes locks that share whatever their library lets them share.
using contender = std::function<any_lock(const std::string& name, std::chrono::milliseconds ttl)>;

inline constexpr std::chrono::seconds usual_ttl{30};

/// A client, for the files that do not include the header that makes one.
redlatch::client connect(const std::string& url, const redlatch::client_options& options = {});

/// Our `mutex`, over Redlock if there are several loopback ports.
contender ours(const std::vector<int>& ports, bool wait_for_release = true);

/// Plain hiredis, with a connection for each lock: `SET NX PX`, then a compare-and-delete
/// `EVALSHA`. It cannot wait.
contender recipe(int port);

/// One try by the recipe to sell from the counter at `stock` under the lock `name`: `SET NX PX`,
/// `GET`, `SET` and the release. False if the lock is busy.
std::function<bool()> recipe_seller(int port, const std::string& name, const std::string& stock);

/// redis-plus-plus's `RedMutex` with a pool of `connections`, or nothing if it is not installed.
contender peer(const std::vector<int>& ports, int connections = 1);

/// A trial that gives the thousands of cycles a second, with each thread on a name of its own.
std::function<double()> threaded_rate(const contender& library, const std::string& prefix,
                                      std::size_t threads, std::chrono::milliseconds period);

}  // namespace bench
