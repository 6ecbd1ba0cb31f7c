#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include "support/files.hpp"

namespace redlatch::test {

/// A test over random inputs. `REDLATCH_SEED` picks other ones, and a failure names its seed.
class property : public testing::Test {
 protected:
  /// From `least` to `most`, both included.
  std::int64_t number(std::int64_t least, std::int64_t most) {
    return std::uniform_int_distribution{least, most}(random_);
  }

  std::size_t below(std::size_t count) { return random_() % count; }

  /// Up to `most` characters of `alphabet`, and at least one.
  std::string text(std::string_view alphabet, std::size_t most) {
    std::string result(1 + below(most), '\0');
    for (char& each : result) {
      each = alphabet[below(alphabet.size())];
    }
    return result;
  }

 private:
  std::uint64_t seed_ = std::stoull(environment("REDLATCH_SEED", "1"));
  std::mt19937_64 random_{seed_};
  testing::ScopedTrace trace_{__FILE__, __LINE__, "REDLATCH_SEED=" + std::to_string(seed_)};
};

}  // namespace redlatch::test
