// Four replicas have the same schedule, and the job runs once per tick. A plain lock would not do:
// the job is over before a replica with a late clock tries. `min_hold` keeps the lock taken.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <thread>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

bool play(const std::string& url) {
  auto& runs = example::shared<std::array<std::atomic<int>, 3>>();
  const auto start = std::chrono::steady_clock::now();

  example::in_processes(4, [&](int replica) {
    const redlatch::client client{url};
    // Longer than the replicas' clocks differ, and shorter than the period.
    redlatch::mutex job{client, example::name("report"), {.min_hold = 1500ms}};

    auto due = start + replica * 40ms;
    for (auto& runs_of_tick : runs) {
      std::this_thread::sleep_until(due);
      if (const auto lease = job.try_acquire()) {
        ++runs_of_tick;
        example::say("replica " + std::to_string(replica) + " runs the job");
      }
      due += 3s;
    }
  });

  return std::ranges::all_of(runs, [](const auto& count) { return count == 1; });
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, play); }
