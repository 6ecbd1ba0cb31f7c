#pragma once

#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/util/text.hpp>
#include <redlatch/error.hpp>
#include <redlatch/options.hpp>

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

/// The key of a name, if the name may be used.
inline std::string checked_key(std::string_view prefix, std::string_view name) {
  if (name.empty()) {
    reject("a lock's name must not be empty");
  }
  check_size("the lock name", name, max_name_size);
  std::string key(prefix.size() + name.size(), '\0');
  prefix.copy(key.data(), prefix.size());
  name.copy(key.data() + prefix.size(), name.size());
  if (key.find(companion_mark) != std::string::npos) {
    reject("the key " + in_quotes(key) + " holds " + in_quotes(companion_mark) +
           ", which is kept for the keys that go with a lock");
  }
  return key;
}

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

inline void check(const lock_options& options) {
  constexpr std::chrono::milliseconds one{1};
  check_duration("ttl", options.ttl, min_ttl);
  check_duration("max_hold", options.max_hold.value_or(one), one);
  check_duration("min_hold", options.min_hold, {});
  check_duration("retry.min_delay", options.retry.min_delay, one);
  check_duration("retry.max_delay", options.retry.max_delay, one);
  check_size("the group", options.group, 128);
  if (!is_utf8(options.group)) {
    reject("a group must be UTF-8, to serve as a label");
  }
}

inline void check(const client_options& options) {
  constexpr std::chrono::milliseconds one{1};
  check_duration("connect_timeout", options.connect_timeout, one);
  check_duration("io_timeout", options.io_timeout, one);
  check_duration("long_hold", options.long_hold.value_or(one), one);
  check_duration("longest_ttl", options.longest_ttl, {});
  // Any length will do, since waits saturate.
  if (options.outage_timeout.count() < 0) {
    reject("outage_timeout must not be negative");
  }
  if (options.min_replicas < 0) {
    reject("min_replicas must not be negative");
  }
  check_size("the key_prefix", options.key_prefix, max_name_size);
  check_size("the owner", options.owner, 256);
}

}  // namespace redlatch::detail
