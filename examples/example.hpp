#pragma once

// Helpers that the examples share. Child processes stand for those of a service. Where the data
// is not in Redis, shared memory stands for its database.

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <iostream>
#include <new>
#include <random>
#include <span>
#include <stdexcept>
#include <string>

namespace example {

/// A `T` that this process shares with those that it starts from now on.
template <class T>
T& shared() {
  void* memory =
      ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::bad_alloc{};
  }
  return *new (memory) T{};
}

/// A lock name that nothing else on the server has, not even another run of this example.
inline std::string name(const std::string& what) {
  static const std::string run = std::to_string(std::random_device{}());
  return "redlatch-example:" + run + ":" + what;
}

/// Prints a line in one piece, so that those of several processes do not mix.
inline void say(const std::string& line) { std::cout << line + "\n" << std::flush; }

/// Ends this process as a power cut would: nothing is released.
inline void crash() { ::kill(::getpid(), SIGKILL); }

/// Stops all of this process for a time, as a stalled machine would.
inline void pause_for(std::chrono::seconds time) {
  sigevent resume{};
  resume.sigev_notify = SIGEV_SIGNAL;
  resume.sigev_signo = SIGCONT;
  const itimerspec when{.it_interval = {1, 0}, .it_value = {time.count(), 0}};
  timer_t timer{};
  if (::timer_create(CLOCK_MONOTONIC, &resume, &timer) != 0 ||
      ::timer_settime(timer, 0, &when, nullptr) != 0 || ::raise(SIGSTOP) != 0) {
    throw std::runtime_error{"the process could not pause itself"};
  }
  static_cast<void>(::timer_delete(timer));
}

/// An exit status: 0 if `work` returns true.
inline int status_of(const std::function<bool()>& work) noexcept {
  try {
    return work() ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << std::string{failure.what()} + "\n";
    return 1;
  }
}

/// Runs `work(0)` to `work(count - 1)`, each in a process of its own, and waits for them all.
/// Returns how many crashed, and throws if any failed otherwise.
inline int in_processes(int count, const std::function<void(int)>& work) {
  bool failed = false;
  for (int index = 0; index < count; ++index) {
    const pid_t child = ::fork();
    if (child == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::_exit(status_of([&] {
        work(index);
        return true;
      }));
    }
    failed = failed || child < 0;
  }
  int crashed = 0;
  for (int status = 0; ::wait(&status) > 0;) {
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
      ++crashed;
    } else if (status != 0) {
      failed = true;
    }
  }
  if (failed) {
    throw std::runtime_error{"a process of the example failed"};
  }
  return crashed;
}

/// Runs an example on the URL in the first argument or in `REDIS_URL`. The example returns whether
/// its outcome was right.
inline int run(int argc, char** argv, bool (*run_example)(const std::string& url)) noexcept {
  const std::span arguments{argv, static_cast<std::size_t>(argc)};
  const char* url = argc > 1 ? arguments[1] : ::secure_getenv("REDIS_URL");
  if (url == nullptr || argc > 2) {
    std::cerr << "usage: " << arguments[0] << " URL\n";
    return 2;
  }
  return status_of([&] {
    name({});  // Draws this run's part of the names before any process starts.
    const bool right = run_example(url);
    say(right ? "OK" : "WRONG OUTCOME");
    return right;
  });
}

}  // namespace example
