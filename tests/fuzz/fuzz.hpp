#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace redlatch::fuzz {

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Makes libFuzzer stop and keep the input.
inline void require(bool condition) {
  if (!condition) {
    std::abort();
  }
}

}  // namespace redlatch::fuzz
