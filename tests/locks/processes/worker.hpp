#pragma once

#include <chrono>
#include <string>

#include "locks/harness/any_lock.hpp"
#include "support/process.hpp"

namespace redlatch::test {

/// What another process does with a lock. It reports on its standard output.
enum class role {
  /// Waits for the lock, says "held" and keeps it. If it is lost, tries to extend and release it,
  /// and says how that went.
  hold,
  /// Holds the lock for a moment, again and again. Each hold is a line `in <start> <valid until>
  /// <fence or 0>`, with times on `redlatch::clock`, and then a line `out <end>`.
  contend,
  /// Adopts `token` and releases it.
  adopt,
  /// Locks, and forks a child that leaves through `exit`. Says "held" if the hold then stands.
  fork,
};

struct job {
  role part = role::hold;
  std::string url{};
  kind of = kind::mutex;
  std::string name = "job";
  std::chrono::milliseconds ttl = lock_options{}.ttl;
  /// For `kind::permit`.
  int permits = 1;
  /// For `role::contend`: dies by SIGKILL inside this hold, counted from 1.
  int fatal_hold = 0;
  std::string token{};
};

/// Starts this program again for a job: a fork could not start threads under ThreadSanitizer.
process start_worker(const job& work);

/// Whether the worker comes to print `text`.
bool says(const process& worker, const std::string& text);

}  // namespace redlatch::test
