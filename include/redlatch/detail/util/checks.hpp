#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include <redlatch/detail/util/text.hpp>
#include <redlatch/error.hpp>
#include <redlatch/options.hpp>

// Checks of arguments. Each throws `errc::invalid_argument`.

namespace redlatch::detail {

[[noreturn]] inline void reject(const std::string& why) {
  throw error{errc::invalid_argument, "redlatch: " + why};
}

inline void check_duration(std::string_view what, std::chrono::milliseconds value,
                           std::chrono::milliseconds least) {
  if (value < least || value > max_ttl) {
    reject(std::string{what} + " is " + std::to_string(value.count()) + " ms, but must be from " +
           std::to_string(least.count()) + " ms to 365 days");
  }
}

inline void check_size(std::string_view what, std::string_view text, std::size_t most) {
  if (text.size() > most) {
    reject(std::string{what} + " " + in_quotes(text) + " has " + std::to_string(text.size()) +
           " bytes, but the limit is " + std::to_string(most));
  }
}

}  // namespace redlatch::detail
