#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <string>

namespace redlatch::detail {

inline std::int64_t process_id() noexcept { return ::getpid(); }

inline std::string host_name() {
  std::array<char, 128> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace redlatch::detail
