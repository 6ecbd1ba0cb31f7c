#include "contenders.hpp"

#include <hiredis/hiredis.h>

#include <stdexcept>
#include <utility>

#include <redlatch/client.hpp>

#include "measure.hpp"

#ifdef REDLATCH_BENCH_PEER
#include <sw/redis++/patterns/redlock.h>
#include <sw/redis++/redis++.h>
#endif

namespace bench {
namespace {

template <class Lock>
any_lock erase(const std::shared_ptr<Lock>& shared) {
  return {[shared] { shared->lock(); }, [shared] { shared->unlock(); }};
}

class recipe_lock {
 public:
  recipe_lock(int port, std::string name, std::chrono::milliseconds ttl)
      : context_{redisConnect("127.0.0.1", port), &redisFree},
        name_{std::move(name)},
        ttl_{std::to_string(ttl.count())},
        sha_{run({"SCRIPT", "LOAD",
                  "if redis.call('GET', KEYS[1]) == ARGV[1] then "
                  "return redis.call('DEL', KEYS[1]) end return 0"})
                 ->str} {}

  // A counter stands in for a random token, which can only flatter the baseline.
  bool try_lock() {
    token_ = "00000000-0000-4000-8000-" + std::to_string(100'000'000'000 + ++serial_);
    return run({"SET", name_.c_str(), token_.c_str(), "NX", "PX", ttl_.c_str()})->type ==
           REDIS_REPLY_STATUS;
  }

  void lock() {
    if (!try_lock()) {
      throw std::runtime_error{"the recipe found its lock busy"};
    }
  }

  void unlock() {
    if (run({"EVALSHA", sha_.c_str(), "1", name_.c_str(), token_.c_str()})->integer != 1) {
      throw std::runtime_error{"the recipe lost its lock"};
    }
  }

  using reply = std::unique_ptr<redisReply, void (*)(void*)>;

  reply run(std::vector<const char*> words) {
    void* answer =
        redisCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(), nullptr);
    if (answer == nullptr) {
      throw std::runtime_error{&context_->errstr[0]};
    }
    return {static_cast<redisReply*>(answer), &freeReplyObject};
  }

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  std::string name_;
  std::string ttl_;
  std::string sha_;
  std::string token_;
  long long serial_ = 0;
};

}  // namespace

redlatch::client connect(const std::string& url, const redlatch::client_options& options) {
  return redlatch::client{url, options};
}

contender ours(const std::vector<int>& ports, bool wait_for_release) {
  std::string url = ports.size() > 1 ? "redis+redlock://" : "redis://";
  for (const int port : ports) {
    url += (url.ends_with('/') ? "127.0.0.1:" : ",127.0.0.1:") + std::to_string(port);
  }
  return [client = connect(url), wait_for_release](const std::string& name,
                                                   std::chrono::milliseconds ttl) {
    return erase(std::make_shared<redlatch::mutex>(
        client, name, redlatch::lock_options{.ttl = ttl, .wait_for_release = wait_for_release}));
  };
}

contender recipe(int port) {
  return [port](const std::string& name, std::chrono::milliseconds ttl) {
    return erase(std::make_shared<recipe_lock>(port, name, ttl));
  };
}

std::function<bool()> recipe_seller(int port, const std::string& name, const std::string& stock) {
  return [lock = std::make_shared<recipe_lock>(port, name, usual_ttl), stock] {
    if (!lock->try_lock()) {
      return false;
    }
    const std::string left = std::to_string(std::stol(lock->run({"GET", stock.c_str()})->str) - 1);
    lock->run({"SET", stock.c_str(), left.c_str()});
    lock->unlock();
    return true;
  };
}

contender peer([[maybe_unused]] const std::vector<int>& ports, [[maybe_unused]] int connections) {
#ifdef REDLATCH_BENCH_PEER
  std::vector<std::shared_ptr<sw::redis::Redis>> masters;
  for (const int port : ports) {
    sw::redis::ConnectionOptions server;
    server.host = "127.0.0.1";
    server.port = port;
    sw::redis::ConnectionPoolOptions pool;
    pool.size = static_cast<std::size_t>(connections);
    masters.push_back(std::make_shared<sw::redis::Redis>(server, pool));
  }
  // A watcher whose last owner is one of its locks may be destroyed on its own thread, and abort.
  static std::vector<std::shared_ptr<sw::redis::LockWatcher>> watchers;
  return [masters, watcher = watchers.emplace_back(std::make_shared<sw::redis::LockWatcher>())](
             const std::string& name, std::chrono::milliseconds ttl) {
    return erase(std::make_shared<sw::redis::RedMutex>(
        masters.begin(), masters.end(), name, [](const std::exception_ptr&) {},
        sw::redis::RedMutexOptions{.ttl = ttl}, watcher));
  };
#else
  return nullptr;
#endif
}

std::function<double()> threaded_rate(const contender& library, const std::string& prefix,
                                      std::size_t threads, std::chrono::milliseconds period) {
  std::vector<any_lock> locks;
  locks.reserve(threads);
  for (std::size_t index = 0; index < threads; ++index) {
    locks.push_back(library(prefix + std::to_string(index), usual_ttl));
  }
  return [locks, period] {
    std::atomic<long> cycles = 0;
    const thread_group running{locks.size(), [&](std::size_t index, const std::stop_token& stop) {
                                 for (; !stop.stop_requested();
                                      cycles.fetch_add(1, std::memory_order_relaxed)) {
                                   locks[index]();
                                 }
                               }};
    std::this_thread::sleep_for(period / 8);
    return rate_during(cycles, period) / 1000;
  };
}

}  // namespace bench
