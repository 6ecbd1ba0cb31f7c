// The program's entry, which runs either the tests or a job for one of them.

#include "locks/processes/worker.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <vector>

#include "locks/harness/checks.hpp"
#include "locks/harness/test_client.hpp"

namespace redlatch::test {
namespace {

constexpr const char* worker_flag = "--worker";

job read_job(const std::vector<std::string>& given) {
  return {.part = static_cast<role>(std::stoi(given.at(2))),
          .url = given.at(3),
          .of = static_cast<kind>(std::stoi(given.at(4))),
          .name = given.at(5),
          .ttl = milliseconds{std::stoi(given.at(6))},
          .permits = std::stoi(given.at(7)),
          .fatal_hold = std::stoi(given.at(8)),
          .token = given.at(9)};
}

lease acquire_for(const test_client& owner, const job& work) {
  const lock_options options{.ttl = work.ttl, .fenced = work.part == role::contend};
  return work.of == kind::permit ? owner.open_semaphore(work.name, work.permits, options).acquire()
                                 : owner.make(work.of, work.name, options)->acquire();
}

void hold(const test_client& owner, const job& work) {
  lease held = acquire_for(owner, work);
  const auto lost = held.stop_token();
  std::cout << "held\n" << std::flush;
  wait_until("the hold is lost", [&] { return lost.stop_requested(); }, 1h);
  std::cout << "valid " << held.valid() << ", extended " << held.extend(1min) << ", "
            << held.release() << '\n';
}

void contend(const test_client& owner, const job& work) {
  const auto stamp = [] { return clock::now().time_since_epoch().count(); };
  for (int count = 1;; ++count) {
    const lease held = acquire_for(owner, work);
    const auto start = stamp();
    std::cout << "in " << start << ' ' << start + held.remaining().count() << ' '
              << (has_fences(work.of) ? held.fence() : 0) << '\n'
              << std::flush;
    if (count == work.fatal_hold) {
      ::kill(::getpid(), SIGKILL);
    }
    std::this_thread::sleep_for(2ms);
    std::cout << "out " << stamp() << '\n' << std::flush;
  }
}

void fork_and_return(const test_client& owner, const job& work) {
  const lease scoped = acquire_for(owner, work);
  static const lease lasting = owner.open<mutex>("static").acquire();
  const pid_t child = ::fork();
  if (child == 0) {
    return;
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  std::cout << (status == 0 && scoped.verify() && lasting.verify() ? "held\n" : "broken\n");
}

void run_job(const job& work) {
  const test_client owner{work.url};
  switch (work.part) {
    case role::hold:
      hold(owner, work);
      break;
    case role::contend:
      contend(owner, work);
      break;
    case role::adopt:
      std::cout << or_empty(owner.open<mutex>(work.name).adopt(work.token)).release() << '\n';
      break;
    case role::fork:
      fork_and_return(owner, work);
      break;
  }
}

}  // namespace

process start_worker(const job& work) {
  process_options options;
  if (work.part == role::fork) {
    // A child cannot free the client that it inherits, nor join its threads.
    options.environment = {"ASAN_OPTIONS=detect_leaks=0", "TSAN_OPTIONS=report_thread_leaks=0"};
  }
  return process::spawn(
      {"/proc/self/exe", worker_flag, std::to_string(static_cast<int>(work.part)), work.url,
       std::to_string(static_cast<int>(work.of)), work.name, std::to_string(work.ttl.count()),
       std::to_string(work.permits), std::to_string(work.fatal_hold), work.token},
      options);
}

bool says(const process& worker, const std::string& text) {
  const bool said = eventually([&] { return worker.output().find(text) != std::string::npos; });
  if (!said) {
    std::cerr << "the worker said: " << worker.output() << worker.errors() << '\n';
  }
  return said;
}

}  // namespace redlatch::test

int main(int argc, char** argv) try {
  const std::vector<std::string> given(argv, argv + argc);
  if (argc > 1 && given[1] == redlatch::test::worker_flag) {
    redlatch::test::run_job(redlatch::test::read_job(given));
    return 0;
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}
