#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <redlatch/detail/util/text.hpp>

namespace redlatch::detail {

inline void sha1_block(std::array<std::uint32_t, 5>& state, std::string_view block) noexcept {
  std::array<std::uint32_t, 80> words{};
  for (std::size_t index = 0; index < block.size(); ++index) {
    words[index / 4] = (words[index / 4] << 8U) | static_cast<unsigned char>(block[index]);
  }
  for (std::size_t t = 16; t < words.size(); ++t) {
    words[t] = std::rotl(words[t - 3] ^ words[t - 8] ^ words[t - 14] ^ words[t - 16], 1);
  }
  auto [a, b, c, d, e] = state;
  for (std::size_t t = 0; t < words.size(); ++t) {
    const std::array<std::uint32_t, 4> mixes{
        ((b & c) | (~b & d)) + 0x5a827999U, (b ^ c ^ d) + 0x6ed9eba1U,
        ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdcU, (b ^ c ^ d) + 0xca62c1d6U};
    const std::uint32_t next = std::rotl(a, 5) + mixes[t / 20] + e + words[t];
    e = d;
    d = c;
    c = std::rotl(b, 30);
    b = a;
    a = next;
  }
  state = {state[0] + a, state[1] + b, state[2] + c, state[3] + d, state[4] + e};
}

/// The name that Redis gives a script. Knowing it saves a round trip and the right to `SCRIPT`.
inline std::string sha1_hex(std::string_view text) {
  std::string padded{text};
  padded += '\x80';
  padded.append((120 - (padded.size() % 64)) % 64, '\0');
  for (unsigned shift = 64; shift > 0; shift -= 8) {
    padded += static_cast<char>((std::uint64_t{text.size()} * 8) >> (shift - 8));
  }
  std::array<std::uint32_t, 5> state{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
  for (std::size_t start = 0; start < padded.size(); start += 64) {
    sha1_block(state, std::string_view{padded}.substr(start, 64));
  }
  std::string digest;
  for (const std::uint32_t word : state) {
    for (unsigned shift = 32; shift > 0; shift -= 4) {
      digest += hex_digits[(word >> (shift - 4)) % 16];
    }
  }
  return digest;
}

}  // namespace redlatch::detail
