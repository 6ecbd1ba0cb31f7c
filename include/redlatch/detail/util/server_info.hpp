#pragma once

#include <string>
#include <string_view>

#include <redlatch/detail/util/text.hpp>

namespace redlatch::detail {

/// The value of a field in an `INFO` reply, or nothing.
constexpr std::string_view info_field(std::string_view info, std::string_view name) noexcept {
  for (auto at = info.find(name); at != std::string_view::npos; at = info.find(name, at + 1)) {
    const std::string_view rest = info.substr(at + name.size());
    if ((at == 0 || info[at - 1] == '\n') && rest.starts_with(':')) {
      return rest.substr(1, rest.find_first_of("\r\n") - 1);
    }
  }
  return {};
}

/// What is wrong if the reply to `INFO memory` shows a server that can evict locks. Otherwise
/// empty.
inline std::string eviction_warning(std::string_view info) {
  const std::string_view policy = info_field(info, "maxmemory_policy");
  // Some hosted services have a limit but do not report it, so only an explicit 0 means none.
  if (policy.empty() || policy == "noeviction" || info_field(info, "maxmemory") == "0") {
    return {};
  }
  return "maxmemory-policy is " + printable(policy, 40) +
         ", so a full server can evict a held lock and admit a second holder; set it to noeviction";
}

}  // namespace redlatch::detail
