#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include <redlatch/detail/quorum/event_loop.hpp>
#include <redlatch/detail/store/lock_spec.hpp>
#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail {

/// When to ask again after Redlock's nodes were split between rivals.
class split_vote_backoff {
 public:
  /// Whether to try at once for the other permit number that a semaphore has offered.
  bool try_other_permit() noexcept { return ++retries_ <= 16; }

  /// Whether a single try should go on. Without that, rivals could all fail on a free lock.
  bool try_again() noexcept { return ++retries_ <= 4; }

  /// Starts a pause of at least one `round_trip`, which grows to the lock's `retry.max_delay`. It
  /// also puts off the answer to a message, so it is never longer than a routine poll would take.
  void pause(clock::time_point now, clock::duration round_trip, const lock_spec& spec,
             std::uint64_t random) {
    if (!pauses_) {
      pauses_ = std::make_unique<pauses>();
    }
    // If the process or the link stood still, the round trip was long, and a pause as long would
    // leave a free lock idle. So it counts only up to a limit.
    using std::chrono::milliseconds;
    const auto least = std::clamp<clock::duration>(round_trip, milliseconds{1}, milliseconds{250});
    const auto most = std::clamp<clock::duration>(spec.retry.max_delay, least, poll_interval);
    pauses_->resumes = now + pauses_->lengths.next(least, most, random);
  }

  [[nodiscard]] clock::time_point resumes() const noexcept {
    return pauses_ ? pauses_->resumes : clock::time_point{};
  }

  /// Runs `action` when the present pause ends.
  void on_resume(event_loop& loop, std::function<void()> action) {
    loop.set(pauses_->end, pauses_->resumes, std::move(action));
  }

  /// Undoes `on_resume`, and returns whether there was one.
  bool cancel() noexcept {
    const bool was_set = pauses_ && pauses_->end.due() != never;
    if (was_set) {
      pauses_->end.cancel();
    }
    return was_set;
  }

 private:
  struct pauses {
    backoff lengths;
    clock::time_point resumes;
    timer end;
  };

  std::unique_ptr<pauses> pauses_;  // Few waits ever pause, and a client may have very many.
  int retries_ = 0;
};

}  // namespace redlatch::detail
