#pragma once

#include <unistd.h>

#include <thread>

#include "faults/workload.hpp"

namespace redlatch::faults {

/// While the faults last, takes locks on names that are never used again. Their ttl is longer than
/// the round, so no expiry hides an orphan, or a grant to a waiter that has given up.
inline void use_single_use_names(const setup& on, const client& locks, journal& book, dice luck) {
  const lock_options options{.ttl = 10min};
  const auto use = [&](leasable&& lock) {
    if (const auto held = lock.try_acquire_for(luck.one_in(2) ? 0us : luck.between(1ms, 500ms))) {
      static_cast<void>(lock.try_acquire_for(luck.between(1ms, 30ms)));
    }
  };
  while (book.stage() == phase::storm) {
    const std::string name = single_use_name{::getpid(), clock::now()}.text();
    succeeds([&] {
      switch (on.scripting ? luck.below(5) : 0) {
        case 0:
          use(mutex{locks, name, options});
          break;
        case 1:
          use(shared_mutex{locks, name, options});
          break;
        case 2:
          use(semaphore{locks, name, 1, options});
          break;
        case 3:
          use(multi_mutex{locks, {name, name + " too"}, options});
          break;
        default:
          use(redisson_mutex{locks, name, options});
          break;
      }
    });
    std::this_thread::sleep_for(luck.between(0ms, 20ms));
  }
}

}  // namespace redlatch::faults
