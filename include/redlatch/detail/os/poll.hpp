#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <limits>
#include <span>

#include <redlatch/detail/os/clock.hpp>
#include <redlatch/detail/os/platform.hpp>

namespace redlatch::detail {

/// Waits for at most `timeout`, which may be a few microseconds, and sets `revents`. Returns
/// whether any descriptor is ready. The portable version rounds up to whole milliseconds.
inline bool poll_descriptors(std::span<pollfd> descriptors,
                             std::chrono::nanoseconds timeout) noexcept {
#ifdef REDLATCH_PORTABLE
  const auto limit =
      std::min<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count(),
                             std::numeric_limits<int>::max());
  return ::poll(descriptors.data(), static_cast<nfds_t>(descriptors.size()),
                static_cast<int>(limit)) > 0;
#else
  const timespec limit = to_timespec(timeout);
  return ::ppoll(descriptors.data(), descriptors.size(), &limit, nullptr) > 0;
#endif
}

}  // namespace redlatch::detail
