// Four replicas run the same schedule, and each tick runs on one of them. One is killed in the
// middle of a tick, and another does that tick again.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

// The hash tag puts the lock and the data in one slot of a Cluster.
std::string key(const std::string& what) { return example::name("{report}:" + what); }

bool run_example(const std::string& url) {
  auto& ticks_begun = example::shared<std::atomic<int>>();

  const int crashed = example::in_processes(4, [&](int replica) {
    const redlatch::periodic report{redlatch::client{url}, key("job"), 2s, {.lock = {.ttl = 1s}}};
    std::stop_source stop;
    const std::jthread stop_timer{[&] {
      std::this_thread::sleep_for(6s);
      stop.request_stop();
    }};
    report.run(
        [&](const redlatch::tick& tick) {
          const std::string due = std::to_string(std::chrono::system_clock::to_time_t(tick.due));
          example::say("replica " + std::to_string(replica) + " runs the tick of " + due +
                       ", attempt " + std::to_string(tick.attempt));
          if (++ticks_begun == 2) {
            example::say("  and is killed");
            example::crash();
          }
          tick.lease->execute({{"HINCRBY", key("runs"), due, "1"}, {"EXPIRE", key("runs"), "600"}});
        },
        stop.get_token());
  });

  redlatch::mutex reader{redlatch::client{url}, key("job")};
  const std::vector<redlatch::reply> runs =
      reader.acquire().execute({{"HVALS", key("runs")}}).at(0).elements;
  example::say(std::to_string(runs.size()) + " reports were written");
  return crashed == 1 && runs.size() >= 2 &&
         std::ranges::all_of(runs, [](const redlatch::reply& count) { return count.text == "1"; });
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run_example); }
