#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>
#include <utility>
#include <vector>

namespace redlatch::faults {

/// Seeded choices. It avoids the standard's distributions, which differ between libraries.
class dice {
 public:
  /// Each `stream` of a seed is independent of the others.
  dice(std::uint64_t seed, std::uint64_t stream) : engine_{seed ^ (stream * 0x9e3779b97f4a7c15U)} {}

  std::uint64_t draw() { return engine_(); }
  std::size_t below(std::size_t limit) { return draw() % limit; }
  bool one_in(std::size_t chances) { return below(chances) == 0; }

  std::chrono::microseconds between(std::chrono::microseconds least,
                                    std::chrono::microseconds most) {
    const auto range = static_cast<std::size_t>((most - least).count()) + 1;
    return least + std::chrono::microseconds{static_cast<std::int64_t>(below(range))};
  }

  template <class Range>
  auto& pick(Range& choices) {
    return choices[below(std::size(choices))];
  }

  template <class T>
  std::vector<T> shuffled(std::vector<T> items) {
    for (std::size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
    return items;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace redlatch::faults
