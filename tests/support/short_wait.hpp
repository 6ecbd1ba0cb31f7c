#pragma once

#include <chrono>
#include <exception>
#include <string_view>

#include "support/eventually.hpp"

namespace redlatch::test {

/// The result of a short wait for a lock, once a server has answered it. Such a wait rightly throws
/// if the server is silent for its last 250 ms, as on a busy machine. Other errors are passed on,
/// and so is that one if the silence lasts.
template <class Wait>
auto once_answered(Wait wait) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;;) {
    try {
      return wait();
    } catch (const std::exception& thrown) {
      const std::string_view message = thrown.what();
      if (message.find("no answer came before the deadline") == std::string_view::npos ||
          std::chrono::steady_clock::now() >= deadline) {
        throw;
      }
    }
  }
}

}  // namespace redlatch::test
