#pragma once

#include <cstdint>

namespace redlatch::detail {

/// A way to hold a name. store/kinds.hpp says what each means.
enum class kind : std::uint8_t {
  mutex,
  recursive_mutex,
  fair_mutex,
  multi_mutex,
  reader,
  writer,
  semaphore,
  redisson_mutex,
};

}  // namespace redlatch::detail
