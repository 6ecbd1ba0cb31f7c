#pragma once

#include <poll.h>

#include <chrono>
#include <ctime>
#include <span>

namespace redlatch::detail {

/// Waits for at most `timeout`, which may be a few microseconds, and sets `revents`. Returns
/// whether any descriptor is ready.
inline bool poll_descriptors(std::span<pollfd> descriptors,
                             std::chrono::nanoseconds timeout) noexcept {
  const timespec limit{timeout.count() / 1'000'000'000, timeout.count() % 1'000'000'000};
  return ::ppoll(descriptors.data(), descriptors.size(), &limit, nullptr) > 0;
}

}  // namespace redlatch::detail
