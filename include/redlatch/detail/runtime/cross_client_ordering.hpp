#pragma once

#include <atomic>

#include <redlatch/detail/os/platform.hpp>

// A socket orders nothing in the C++ memory model. Holds through one client are ordered by its
// mutex. These two calls order the holds that one process has through different clients.

namespace redlatch::detail {

/// Its value means nothing.
REDLATCH_SHARED inline std::atomic<unsigned> cross_client_ordering{0};

inline void order_before_release() noexcept {
  cross_client_ordering.fetch_add(1, std::memory_order_release);
}

inline void order_after_acquire() noexcept {
  cross_client_ordering.load(std::memory_order_acquire);
}

}  // namespace redlatch::detail
