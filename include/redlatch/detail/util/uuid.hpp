#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <redlatch/detail/util/text.hpp>

namespace redlatch::detail {

/// Sixteen random bytes.
using uuid = std::array<std::uint8_t, 16>;

inline constexpr std::size_t uuid_text_size = 36;

/// The bytes as a version 4 UUID, followed by `suffix`.
inline std::string to_text(uuid bytes, std::string_view suffix = {}) {
  bytes[6] = static_cast<std::uint8_t>((bytes[6] & 0x0fU) | 0x40U);
  bytes[8] = static_cast<std::uint8_t>((bytes[8] & 0x3fU) | 0x80U);
  std::string text(uuid_text_size + suffix.size(), '-');
  std::size_t place = 0;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    place += index == 4 || index == 6 || index == 8 || index == 10 ? 1 : 0;
    text[place++] = hex_digits[bytes[index] / 16U];
    text[place++] = hex_digits[bytes[index] % 16U];
  }
  suffix.copy(text.data() + place, suffix.size());
  return text;
}

}  // namespace redlatch::detail
