#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include <redlatch/redlatch.hpp>

#include "hosted/names.hpp"
#include "operations/clients.hpp"
#include "support/command_proxy.hpp"
#include "support/deployment.hpp"
#include "support/process.hpp"
#include "support/proxy.hpp"
#include "support/short_wait.hpp"

namespace redlatch::test {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Timeouts that a busy machine does not reach.
inline client_options relaxed() { return {.connect_timeout = patience, .io_timeout = patience}; }

/// The message that `call` throws, or "no error".
template <class Call>
std::string message_of(const Call& call) {
  try {
    static_cast<void>(call());
  } catch (const error& thrown) {
    return thrown.what();
  }
  return "no error";
}

/// Matches a call that throws this code, with `part` in its message.
inline auto fails_with(errc code, const std::string& part) {
  return testing::Throws<error>(AllOf(testing::Property(&error::code, code),
                                      testing::Property(&error::what, HasSubstr(part))));
}

/// A call that tries a lock with a new client.
inline auto first_try(const std::string& url, const client_options& options = relaxed()) {
  return [=] { return mutex{client{url, options}, "a"}.try_acquire().has_value(); };
}

/// Waits for the lock on another thread, and gives whether it got it.
inline std::future<bool> wait_for(leasable& lock) {
  return std::async(std::launch::async,
                    [&lock] { return lock.try_acquire_for(patience).has_value(); });
}

/// A new client of `url` takes its locks on `master`.
inline void expect_locks_on(const server& master, const std::string& url) {
  const auto held = mutex{client{url, relaxed()}, "a"}.try_acquire();
  EXPECT_EQ(master.keys("a").size(), 1U) << url;
}

inline void cut_connections(const server& redis) {
  redis.call({"CLIENT", "KILL", "TYPE", "normal"});
  redis.call({"CLIENT", "KILL", "TYPE", "pubsub"});
}

/// Waits until the client has renewed `count` more times.
inline bool renews(const client& own, std::uint64_t count = 2) {
  const std::uint64_t target = own.stats().renewals + count;
  return eventually(
             [&] { return own.stats().renewals >= target || own.stats().lost_leases > 0; }) &&
         own.stats().lost_leases == 0;
}

/// A lock excludes, and passes to a waiter of another client.
inline void expect_hand_over(leasable& first, leasable& second) {
  lease held = first.acquire();
  EXPECT_FALSE(second.try_acquire()) << first.name();
  EXPECT_FALSE(once_answered([&] { return second.try_acquire_for(50ms); })) << first.name();
  auto waiter = wait_for(second);
  EXPECT_TRUE(held.verify()) << first.name();
  EXPECT_EQ(held.release(), release_result::released) << first.name();
  EXPECT_TRUE(waiter.get()) << first.name();
}

/// The same for every kind that has one name.
inline void expect_every_kind_works(const std::string& url,
                                    const client_options& options = relaxed()) {
  const client one{url, options};
  const client two{url, options};
  const auto run = [&]<class Lock>(std::type_identity<Lock>, const char* name, auto... more) {
    Lock first{one, name, more...};
    Lock second{two, name, more...};
    expect_hand_over(first, second);
  };
  run(std::type_identity<mutex>{}, "mutex");
  if (url.find("+redlock") == std::string::npos) {
    run(std::type_identity<fair_mutex>{}, "fair");
  }
  run(std::type_identity<recursive_mutex>{}, "recursive");
  run(std::type_identity<shared_mutex>{}, "shared");
  run(std::type_identity<semaphore>{}, "semaphore", 1);
  EXPECT_GT(mutex(one, "fenced").acquire().fence(), 0U);
}

/// A Sentinel that names `master`, and that never fails over by itself.
inline server sentinel_for(const server& master, int epoch = 0, const std::string& more = {}) {
  return server{
      {.config = {"sentinel monitor main 127.0.0.1 " + std::to_string(master.port()) + " 9",
                  "sentinel config-epoch main " + std::to_string(epoch), more},
       .mode = server_mode::sentinel}};
}

/// Debian's twemproxy in front of some servers.
class twemproxy {
 public:
  explicit twemproxy(const std::vector<const server*>& servers, const std::string& settings = {}) {
    std::string config =
        "locks:\n  listen: " + port_.address() + "\n  redis: true\n" + settings + "  servers:\n";
    for (const server* each : servers) {
      config += "   - " + each->address() + ":1\n";
    }
    write_file(directory_.file("config"), config);
    child_ = std::make_unique<process>(
        process::spawn({"env", "PATH=" + environment("PATH") + ":/usr/sbin", "nutcracker", "-c",
                        directory_.file("config"), "-a", "127.0.0.1", "-s",
                        std::to_string(statistics_.number())}));
    wait_until("twemproxy listens", [&] { return static_cast<bool>(connect_to(port_.number())); });
  }

  [[nodiscard]] std::string address() const { return port_.address(); }

 private:
  temp_dir directory_;
  reserved_port port_;
  reserved_port statistics_;
  std::unique_ptr<process> child_;
};

/// Several shards behind one address, imitated by a Cluster of one node that does not say so.
class sharded_database {
 public:
  sharded_database() {
    words slots{"CLUSTER", "ADDSLOTS"};
    for (int slot = 0; slot < 16384; ++slot) {
      slots.push_back(std::to_string(slot));
    }
    node_.call(slots);
    wait_until("the node serves", [&] { return !node_.try_call({"GET", "k"}).is_error(); });
  }

  [[nodiscard]] std::string address() const { return node_.address(); }

 private:
  server node_{{.config = {"rename-command HELLO \"\"", "rename-command ROLE \"\""},
                .mode = server_mode::cluster}};
};

}  // namespace redlatch::test
