#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail {

/// When to ask again after Redlock's nodes were split between rivals.
class split_vote_backoff {
 public:
  /// Whether to try at once for the other permit number that a semaphore has offered.
  constexpr bool try_other_permit() noexcept { return ++retries_ <= 16; }

  /// Whether a single try should go on. Without that, rivals could all fail on a free lock.
  constexpr bool try_again() noexcept { return ++retries_ <= 4; }

  /// Starts a pause of at least one `round_trip`, which grows to `most`.
  constexpr void pause(clock::time_point now, clock::duration round_trip, clock::duration most,
                       std::uint64_t random) noexcept {
    // If the process or the link stood still, the round trip was long, and a pause as long would
    // leave a free lock idle. So it counts only up to a limit.
    using std::chrono::milliseconds;
    const auto least = std::clamp<clock::duration>(round_trip, milliseconds{1}, milliseconds{250});
    resumes_ = now + pauses_.next(least, std::max(least, most), random);
  }

  [[nodiscard]] constexpr clock::time_point resumes() const noexcept { return resumes_; }

 private:
  int retries_ = 0;
  backoff pauses_;
  clock::time_point resumes_{};
};

}  // namespace redlatch::detail
