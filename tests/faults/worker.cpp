// One process under test. The runner starts it as: worker DEPLOYMENT URL JOURNAL INDEX SEED

#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "faults/clients.hpp"
#include "faults/job_workload.hpp"
#include "faults/single_use_workload.hpp"
#include "faults/workload.hpp"

namespace redlatch::faults {
namespace {

std::atomic<worker_desk*> own_desk{nullptr};

template <class Function>
Function* from_libc(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

// Ends the process at once, so that what it holds is left as a crash leaves it.
[[noreturn]] void die(const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  std::_Exit(EXIT_FAILURE);
}

void work(const setup& on, const std::string& url, journal& book, std::uint8_t index,
          std::uint64_t seed) {
  client_options options{.io_timeout = 400ms,
                         .min_replicas = on.min_replicas ? on.replicas : 0,
                         .longest_ttl = on.longest_ttl()};
  options.scripting = on.scripting;
  workshop shop{on, book, open_client(url, options)};
  // With the guard, a ttl of minutes would keep a restarted node out for the rest of the round.
  options.restart_guard = false;
  const client unguarded = open_client(url, options);

  std::atomic<std::size_t> busy = 0;
  std::vector<std::jthread> threads;
  const auto start = [&](std::function<void()> job) {
    ++busy;
    threads.emplace_back([&busy, job = std::move(job)] {
      try {
        job();
      } catch (const std::exception& failure) {
        die(failure);
      }
      --busy;
    });
  };
  for (std::size_t thread = 0; thread < thread_groups.size(); ++thread) {
    start([&, me = taker{index, static_cast<std::uint8_t>(thread)}] {
      workload{shop, me, seed}.run();
    });
  }
  start([&] { use_single_use_names(on, unguarded, book, {seed, thread_groups.size()}); });
  if (on.runs_jobs()) {
    const auto jobs = [&shop, index, seed](std::size_t thread) {
      return job_workload{
          shop, {index, static_cast<std::uint8_t>(thread_groups.size() + thread)}, seed};
    };
    start([jobs] { jobs(1).sell(); });
    start([jobs] { jobs(2).pay(); });
    start([jobs] { jobs(3).run_ticks(); });
  }
  // The client outlives its work, since closing it would hide a subscription that it forgot.
  while (book.stage() != phase::over) {
    std::this_thread::sleep_for(20ms);
    shop.waits.cancel();
    book.desk(index).wall_clock =
        std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
    book.desk(index).idle = busy == 0;
  }
}

}  // namespace
}  // namespace redlatch::faults

// These take the place of the C library's functions in this program.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

/// Sends each connection through this worker's proxy. A URL could not: Sentinel and Cluster tell
/// the client their servers' real addresses.
extern "C" int connect(int socket, const sockaddr* address, socklen_t size) {
  using namespace redlatch::faults;
  static auto* const real = from_libc<decltype(connect)>("connect");
  const worker_desk* desk = own_desk;
  if (desk == nullptr || address->sa_family != AF_INET) {
    return real(socket, address, size);
  }
  sockaddr_in target{};
  std::memcpy(&target, address, sizeof target);
  for (const worker_desk::route& each : desk->routes) {
    if (each.port == ntohs(target.sin_port)) {
      target.sin_port = htons(static_cast<std::uint16_t>(each.via));
      break;
    }
  }
  return real(socket, reinterpret_cast<const sockaddr*>(&target), sizeof target);
}

/// Skews the wall clock behind `std::chrono::system_clock`.
extern "C" int clock_gettime(clockid_t which, timespec* time) noexcept {
  using namespace redlatch::faults;
  static auto* const real = from_libc<decltype(clock_gettime)>("clock_gettime");
  const int result = real(which, time);
  if (const worker_desk* desk = own_desk; desk != nullptr && which == CLOCK_REALTIME) {
    time->tv_sec += desk->skew;
  }
  return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int count, char** words) {
  using namespace redlatch::faults;
  try {
    const std::vector<std::string> given(words + 1, words + count);
    journal book{given.at(2)};
    const auto index = static_cast<std::uint8_t>(std::stoi(given.at(3)));
    own_desk = &book.desk(index);
    work(setup_named(given.at(0)), given.at(1), book, index, std::stoull(given.at(4)));
    own_desk = nullptr;
  } catch (const std::exception& failure) {
    die(failure);
  }
}
