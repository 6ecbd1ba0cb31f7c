#include "holds.hpp"

#include <chrono>

#include <redlatch/mutex.hpp>
#include <redlatch/once.hpp>
#include <redlatch/semaphore.hpp>
#include <redlatch/shared_mutex.hpp>

namespace cli {
namespace {

/// The waits of one `redlatch run`, which share the time that `--wait` gives.
class waits {
 public:
  waits(const redlatch::client& client, const arguments& given, const std::stop_token& stop)
      : client_{client}, given_{given}, stop_{stop} {}

  [[nodiscard]] std::chrono::milliseconds time_left() const {
    return given_.wait -
           std::chrono::floor<std::chrono::milliseconds>(redlatch::clock::now() - started_);
  }

  /// The claim comes first, so a caller that has nothing to do never waits for the lock.
  [[nodiscard]] holds take_claim_and_lock() const {
    holds taken;
    if (given_.once) {
      taken.claim = take_claim(*given_.once);
      if (!taken.claim || taken.claim->done()) {
        return taken;
      }
    }
    taken.lease = take_fenced_lock();
    return taken;
  }

 private:
  [[nodiscard]] std::optional<redlatch::claim> take_claim(
      std::chrono::milliseconds remember) const {
    const redlatch::once job{client_, given_.name, {remember, {.ttl = given_.lock.ttl}}};
    try {
      return job.begin("run", time_left(), {}, stop_);
    } catch (const redlatch::error& problem) {
      if (problem.code() != redlatch::errc::timed_out) {
        throw;
      }
      return std::nullopt;
    }
  }

  // As a part of the wait, the request for the fence rides out outages and slot migrations too.
  [[nodiscard]] std::optional<redlatch::lease> take_fenced_lock() const {
    redlatch::lock_options fenced = given_.lock;
    fenced.fenced = true;
    try {
      return take_lock(fenced);
    } catch (const redlatch::error& problem) {
      if (problem.code() != redlatch::errc::unsupported) {
        throw;
      }
      return take_lock(given_.lock);  // Without scripts there is no fence.
    }
  }

  [[nodiscard]] std::optional<redlatch::lease> take_lock(
      const redlatch::lock_options& options) const {
    if (given_.permits) {
      return redlatch::semaphore{client_, given_.name, *given_.permits, options}.try_acquire_for(
          time_left(), stop_);
    }
    if (given_.side == lock_side::plain) {
      return redlatch::mutex{client_, given_.name, options}.try_acquire_for(time_left(), stop_);
    }
    redlatch::shared_mutex lock{client_, given_.name, options};
    return given_.side == lock_side::read ? lock.try_acquire_shared_for(time_left(), stop_)
                                          : lock.try_acquire_for(time_left(), stop_);
  }

  const redlatch::client& client_;
  const arguments& given_;
  const std::stop_token& stop_;
  redlatch::clock::time_point started_ = redlatch::clock::now();
};

}  // namespace

holds take_holds(const redlatch::client& client, const arguments& given,
                 const std::stop_token& stop) {
  const waits waiting{client, given, stop};
  for (;;) {
    // Under `--min-hold` the lock that it gives back would stay taken.
    const bool can_start_over = waiting.time_left().count() > 0 && given.lock.min_hold.count() == 0;
    holds taken = waiting.take_claim_and_lock();
    if (!taken.lease || !taken.claim || taken.claim->lease().valid() || !can_start_over) {
      return taken;
    }
  }
}

}  // namespace cli
