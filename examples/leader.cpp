// Three replicas elect a leader to work through a backlog. The first leader crashes, and another
// carries on where it stopped.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <thread>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

constexpr int jobs = 60;

struct backlog {
  std::atomic<int> next = 0;
  std::atomic<int> jobs_run = 0;
  std::atomic<int> terms = 0;
};

void lead(backlog& work, const std::stop_token& term) {
  const bool first_leader = ++work.terms == 1;
  for (int job = work.next; job < jobs && !term.stop_requested(); job = work.next) {
    if (first_leader && job == jobs / 2) {
      example::say("the leader crashes");
      example::crash();
    }
    std::this_thread::sleep_for(5ms);
    ++work.jobs_run;
    work.next = job + 1;
  }
}

bool run_example(const std::string& url) {
  auto& work = example::shared<backlog>();

  const int crashed = example::in_processes(3, [&](int replica) {
    const std::string me = "replica " + std::to_string(replica);
    const redlatch::client client{url, {.owner = me}};
    redlatch::election election{client, example::name("leader"), {.ttl = 2s}};
    election.run([&](const std::stop_token& term, std::uint64_t fence) {
      example::say(me + " leads from job " + std::to_string(work.next) + ", with fence " +
                   std::to_string(fence));
      lead(work, term);
    });
  });

  example::say("ran " + std::to_string(work.jobs_run) + " jobs of " + std::to_string(jobs));
  return work.jobs_run == jobs && crashed == 1;
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run_example); }
