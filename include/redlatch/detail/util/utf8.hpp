#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <string_view>

namespace redlatch::detail {

/// Whether `text` is well-formed UTF-8. Prometheus drops a whole scrape for one label that is not.
constexpr bool is_utf8(std::string_view text) noexcept {
  // By a sequence's length, the smallest code point that needs it.
  constexpr std::array<unsigned, 5> least{0, 0, 0x80, 0x800, 0x10000};
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text.front());
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length == 1 || length >= least.size() || length > text.size()) {
      return false;
    }
    unsigned point = lead & (0x7fU >> length);
    for (std::size_t index = 1; index < length; ++index) {
      const auto next = static_cast<unsigned char>(text[index]);
      if (std::countl_one(next) != 1) {
        return false;
      }
      point = (point << 6U) | (next & 0x3fU);
    }
    if (point < least[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) {
      return false;
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return true;
}

}  // namespace redlatch::detail
