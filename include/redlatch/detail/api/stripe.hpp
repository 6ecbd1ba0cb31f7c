#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace redlatch::detail {

/// The stripe of a key: 64-bit FNV-1a, folded, modulo the count. Processes of every release must
/// agree on it, so it can never change. The fold brings in the high bits, since the low ones depend
/// only on the low bits of each byte.
constexpr std::size_t stripe_index(std::string_view key, std::size_t stripes) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : key) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return (hash ^ (hash >> 32U)) % stripes;
}

/// The name of a stripe's mutex.
inline std::string stripe_name(std::string_view name, std::size_t index) {
  return std::string{name}.append("#stripe:").append(std::to_string(index));
}

}  // namespace redlatch::detail
