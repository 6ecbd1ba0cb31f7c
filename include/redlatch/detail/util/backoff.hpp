#pragma once

#include <algorithm>
#include <cstdint>

#include <redlatch/clock.hpp>

namespace redlatch::detail {

/// A time from half of `most` to all of it, picked by `random`.
constexpr clock::duration jitter(clock::duration most, std::uint64_t random) noexcept {
  const auto span = static_cast<std::uint64_t>(most.count() / 2) + 1;
  return most - clock::duration{static_cast<clock::rep>(random % span)};
}

/// Pauses that double up to a limit, with jitter so that rivals do not try at the same time.
class backoff {
 public:
  constexpr clock::duration next(clock::duration least, clock::duration most,
                                 std::uint64_t random) noexcept {
    last_ = std::min(std::max(last_ * 2, least), most);
    return jitter(last_, random);
  }

  constexpr void reset() noexcept { last_ = {}; }

 private:
  clock::duration last_{};
};

}  // namespace redlatch::detail
