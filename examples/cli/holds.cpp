#include "holds.hpp"

#include <chrono>

#include <redlatch/mutex.hpp>
#include <redlatch/once.hpp>
#include <redlatch/semaphore.hpp>
#include <redlatch/shared_mutex.hpp>

namespace cli {
namespace {

std::optional<redlatch::lease> take_lock(const redlatch::client& client, const arguments& given,
                                         const std::stop_token& stop) {
  if (given.permits) {
    return redlatch::semaphore{client, given.name, *given.permits, given.lock}.try_acquire_for(
        given.wait, stop);
  }
  if (given.side == lock_side::plain) {
    return redlatch::mutex{client, given.name, given.lock}.try_acquire_for(given.wait, stop);
  }
  redlatch::shared_mutex lock{client, given.name, given.lock};
  return given.side == lock_side::read ? lock.try_acquire_shared_for(given.wait, stop)
                                       : lock.try_acquire_for(given.wait, stop);
}

// As a part of the wait, the request for the fence rides out outages and slot migrations too.
std::optional<redlatch::lease> take_fenced_lock(const redlatch::client& client,
                                                const arguments& given,
                                                const std::stop_token& stop) {
  arguments fenced = given;
  fenced.lock.fenced = true;
  try {
    return take_lock(client, fenced, stop);
  } catch (const redlatch::error& problem) {
    if (problem.code() != redlatch::errc::unsupported) {
      throw;
    }
    return take_lock(client, given, stop);  // Without scripts there is no fence.
  }
}

// The claim comes first, so a caller that has nothing to do never waits for the lock.
holds take_claim_and_lock(const redlatch::client& client, arguments given,
                          const std::stop_token& stop) {
  holds taken;
  if (given.once) {
    const auto started = redlatch::clock::now();
    const redlatch::once job{client, given.name, {*given.once, {.ttl = given.lock.ttl}}};
    try {
      if (taken.claim.emplace(job.begin("run", given.wait, {}, stop)).done()) {
        return taken;
      }
    } catch (const redlatch::error& problem) {
      if (problem.code() != redlatch::errc::timed_out) {
        throw;
      }
      return taken;
    }
    given.wait -= std::chrono::ceil<std::chrono::milliseconds>(redlatch::clock::now() - started);
  }
  taken.lease = take_fenced_lock(client, given, stop);
  return taken;
}

}  // namespace

holds take_holds(const redlatch::client& client, arguments given, const std::stop_token& stop) {
  for (;;) {
    const auto started = redlatch::clock::now();
    holds taken = take_claim_and_lock(client, given, stop);
    // Under `--min-hold` the lock that it gives back would stay taken.
    const bool can_start_over = given.wait.count() > 0 && given.lock.min_hold.count() == 0;
    if (!taken.lease || !taken.claim || taken.claim->lease().valid() || !can_start_over) {
      return taken;
    }
    given.wait -= std::chrono::ceil<std::chrono::milliseconds>(redlatch::clock::now() - started);
  }
}

}  // namespace cli
