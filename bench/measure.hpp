#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/server.hpp"

namespace bench {

using redlatch::clock;
using work = std::function<void()>;

inline double microseconds(clock::duration time) {
  return std::chrono::duration<double, std::micro>{time}.count();
}

/// The CPU time that this process has used.
inline double cpu_microseconds() {
  timespec used{};
  redlatch::test::check_errno(::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0,
                              "clock_gettime");
  return microseconds(std::chrono::seconds{used.tv_sec} + clock::duration{used.tv_nsec});
}

/// The CPU time that a server has used.
inline double cpu_microseconds(const redlatch::test::server& redis) {
  const auto info = redis.call({"INFO", "cpu"});
  return 1e6 * (std::stod(info.field("used_cpu_user")) + std::stod(info.field("used_cpu_sys")));
}

/// A number from this process's status in `/proc`, such as `Threads`, or `VmRSS` in KiB.
inline double status_field(const std::string& name) {
  const std::string status = redlatch::test::read_file("/proc/self/status");
  return std::stod(status.substr(status.find(name + ':') + name.size() + 1));
}

/// Threads that each run `body(index, stop)`. All are told to stop before the first is joined.
class thread_group {
 public:
  thread_group(std::size_t count, std::function<void(std::size_t, const std::stop_token&)> body)
      : body_{std::move(body)} {
    threads_.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
      threads_.emplace_back([this, index](const std::stop_token& stop) { body_(index, stop); });
    }
  }
  thread_group(const thread_group&) = delete;
  thread_group& operator=(const thread_group&) = delete;
  ~thread_group() {
    for (std::jthread& each : threads_) {
      each.request_stop();
    }
  }

 private:
  std::function<void(std::size_t, const std::stop_token&)> body_;
  std::vector<std::jthread> threads_;
};

/// How much `counter` grows in a second, while the caller does `action`.
inline double rate_during(const std::atomic<long>& counter, const work& action) {
  const long before = counter;
  const auto start = clock::now();
  action();
  return 1e6 * static_cast<double>(counter - before) / microseconds(clock::now() - start);
}

/// The same, while the caller sleeps for `period`.
inline double rate_during(const std::atomic<long>& counter, clock::duration period) {
  return rate_during(counter, [period] { std::this_thread::sleep_for(period); });
}

inline double percentile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  return samples.at(static_cast<std::size_t>(fraction * static_cast<double>(samples.size() - 1)));
}

/// Runs the trials by turns, and gives what they returned in the round where the first over the
/// second is the median. Figures from different rounds would not compare: a shared machine changes
/// its speed from one second to the next.
inline std::vector<double> median_round(const std::vector<std::function<double()>>& trials,
                                        int rounds) {
  std::vector<std::vector<double>> results(static_cast<std::size_t>(rounds));
  for (auto& round : results) {
    for (const auto& trial : trials) {
      round.push_back(trial());
    }
  }
  std::ranges::sort(results, {}, [](const std::vector<double>& round) {
    return round.size() > 1 ? round[0] / round[1] : round[0];
  });
  return results.at(results.size() / 2);
}

/// The microseconds that each piece of work takes, timed in `rounds` blocks of `block` runs.
inline std::vector<double> times(const std::vector<work>& pieces, int rounds, int block) {
  std::vector<std::function<double()>> trials;
  trials.reserve(pieces.size());
  for (const work& piece : pieces) {
    trials.emplace_back([&piece, block] {
      piece();
      const auto start = clock::now();
      for (int run = 0; run < block; ++run) {
        piece();
      }
      return microseconds(clock::now() - start) / block;
    });
  }
  return median_round(trials, rounds);
}

/// An object that forked children share with their parent.
template <class T>
std::shared_ptr<T> make_shared_with_children() {
  void* memory =
      ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  redlatch::test::check_errno(memory != MAP_FAILED, "mmap");
  return {new (memory) T{}, [](T* object) { ::munmap(object, sizeof(T)); }};
}

/// Runs `body` in `count` child processes, and waits for them.
inline void in_children(int count, const work& body) {
  std::vector<redlatch::test::process> children;
  children.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) {
    children.push_back(redlatch::test::process::fork([&] {
      body();
      return 0;
    }));
  }
  for (auto& child : children) {
    if (child.wait() != 0) {
      throw std::runtime_error{"a child failed: " + child.errors()};
    }
  }
}

}  // namespace bench
