#pragma once

#include <string>
#include <string_view>

namespace redlatch {

/// How much a `finding` matters.
enum class severity {
  unknown,  ///< The check was not allowed, or not able, to look.
  warning,  ///< It weakens a promise, or makes locks slower.
  error,    ///< It breaks a promise, or locks cannot work.
};

/// The enumerator's name.
constexpr std::string_view to_string(severity level) noexcept {
  switch (level) {
    case severity::warning:
      return "warning";
    case severity::error:
      return "error";
    case severity::unknown:
      break;
  }
  return "unknown";
}

/// One thing that `basic_client::check` has found out about a deployment.
struct finding {
  redlatch::severity severity = redlatch::severity::unknown;
  std::string server{};  ///< The address of the server that it is about.
  std::string text{};    ///< What is wrong, and the remedy.
};

}  // namespace redlatch
