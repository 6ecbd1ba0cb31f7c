#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace redlatch::detail {

/// Parts a lock's key from the rest of a companion's name. No lock's key may hold it, so no
/// companion is ever another lock's key.
inline constexpr std::string_view companion_mark = "#redlatch:";

inline constexpr unsigned slot_bits = 14;
inline constexpr unsigned slot_mask = (1U << slot_bits) - 1;

/// `crc_tables[n][byte]` is the CRC of that byte followed by `n` zero bytes.
inline constexpr auto crc_tables = [] {
  std::array<std::array<std::uint16_t, 256>, 4> tables{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    unsigned crc = byte << 8U;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) {
        crc = (crc << 1U) ^ ((crc & 0x8000U) != 0 ? 0x1021U : 0U);
      }
      table[byte] = static_cast<std::uint16_t>(crc);
    }
  }
  return tables;
}();

/// The CRC-16 (XMODEM) that Cluster hashes keys with. It takes four bytes at a time where it can.
constexpr unsigned crc16(std::string_view text) noexcept {
  // What one byte adds to the CRC, if `later` bytes follow it in this step.
  const auto part = [&text](std::size_t place, unsigned carried, std::size_t later) -> unsigned {
    return crc_tables[later][(static_cast<unsigned char>(text[place]) ^ carried) & 0xffU];
  };
  unsigned crc = 0;
  for (; text.size() >= 4; text.remove_prefix(4)) {
    crc = part(0, crc >> 8U, 3) ^ part(1, crc, 2) ^ part(2, 0, 1) ^ part(3, 0, 0);
  }
  for (; !text.empty(); text.remove_prefix(1)) {
    crc = ((crc << 8U) & 0xffffU) ^ part(0, crc >> 8U, 0);
  }
  return crc;
}

/// The part of a key that Cluster hashes: its tag in braces if it has one, or else all of it.
constexpr std::string_view hashed_part(std::string_view key) noexcept {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close == std::string_view::npos || close == open + 1) {
    return key;
  }
  return key.substr(open + 1, close - open - 1);
}

constexpr int hash_slot(std::string_view key) noexcept {
  return static_cast<int>(crc16(hashed_part(key)) & slot_mask);
}

inline constexpr std::size_t suffix_digits = 6;

/// For each bit of a slot, the octal digits that flip that bit alone when they replace zeros at
/// the end of a key. A CRC is linear, so this is Gaussian elimination. Taking the lowest bits first
/// makes every sum of these the smallest number that has its effect.
inline constexpr auto slot_suffix_table = [] {
  std::array<unsigned, slot_bits> digits{};
  std::array<unsigned, slot_bits> effects{};
  for (unsigned bit = 0; bit < 3 * suffix_digits; ++bit) {
    std::array<char, suffix_digits> flipped{};
    flipped[suffix_digits - 1 - (bit / 3)] = static_cast<char>(1U << (bit % 3));
    unsigned effect = crc16({flipped.data(), flipped.size()}) & slot_mask;
    unsigned cause = 1U << bit;
    for (unsigned row = 0; row < slot_bits && effect != 0; ++row) {
      if (((effect >> row) & 1U) == 0) {
        continue;
      }
      if (effects[row] == 0) {
        effects[row] = effect;
        digits[row] = cause;
      }
      effect ^= effects[row];
      cause ^= digits[row];
    }
  }
  for (unsigned row = slot_bits; row-- > 0;) {
    for (unsigned higher = row + 1; higher < slot_bits; ++higher) {
      digits[row] ^= ((effects[row] >> higher) & 1U) != 0 ? digits[higher] : 0U;
    }
  }
  return digits;
}();

/// The name of a key or channel that goes with a lock: `<key>#redlatch:<role>:` and the six octal
/// digits that put it in the key's slot. Unlike a tag in front, that works for any key and keeps
/// the key's prefix. `role` must hold no brace.
inline std::string companion(std::string_view key, std::string_view role) {
  std::string name;
  name.reserve(key.size() + companion_mark.size() + role.size() + 1 + suffix_digits);
  name.append(key).append(companion_mark).append(role).append(":").append(suffix_digits, '0');
  const auto wrong = static_cast<unsigned>(hash_slot(key) ^ hash_slot(name));
  unsigned digits = 0;
  for (unsigned bit = 0; bit < slot_bits; ++bit) {
    digits ^= slot_suffix_table[bit] * ((wrong >> bit) & 1U);
  }
  for (auto place = name.rbegin(); digits != 0; ++place, digits /= 8) {
    *place = static_cast<char>('0' + (digits % 8));
  }
  return name;
}

/// A companion that never exists. A request that names it beside others cannot start while its slot
/// migrates. If it could, a command that makes a new key would fail, and the others would run.
inline std::string absent_key(std::string_view key) { return companion(key, "none"); }

/// A `SCAN` pattern for the keys that start with `prefix`, which stays literal.
inline std::string prefix_pattern(std::string_view prefix) {
  std::string pattern;
  for (const char each : prefix) {
    if (std::string_view{"*?[]\\"}.find(each) != std::string_view::npos) {
      pattern += '\\';
    }
    pattern += each;
  }
  return pattern + '*';
}

}  // namespace redlatch::detail
