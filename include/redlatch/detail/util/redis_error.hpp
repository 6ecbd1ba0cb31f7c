#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <redlatch/error.hpp>

namespace redlatch::detail {

constexpr bool contains(std::string_view text, std::string_view part) noexcept {
  return text.find(part) != std::string_view::npos;
}

/// Whether an error reply has this code. Servers reword their sentences, but not their codes. Redis
/// 6.2 wraps an error that arose inside a script, and puts the code somewhere in the middle.
constexpr bool has_code(std::string_view error, std::string_view code) noexcept {
  if (error.starts_with(code)) {
    return error.size() == code.size() || error[code.size()] == ' ';
  }
  return error.starts_with("ERR Error running script") && contains(error, code);
}

/// Whether the keys of a command are on both sides of a slot migration.
constexpr bool is_split(std::string_view error) noexcept {
  return has_code(error, "TRYAGAIN") ||
         (has_code(error, "ERR") && contains(error, "non local key"));
}

/// What an error reply means to the caller, and what they can do about it.
inline failure explain(std::string_view error) {
  constexpr std::array<std::string_view, 10> passing{
      "LOADING",    "BUSY",      "READONLY", "MASTERDOWN", "CLUSTERDOWN",
      "NOREPLICAS", "UNBLOCKED", "MOVED",    "ASK",        "NOSCRIPT"};
  const auto is = [error](std::string_view code) { return has_code(error, code); };
  const std::string text{error.substr(0, 300)};
  if (is_split(error) || std::ranges::any_of(passing, is) ||
      error.starts_with("ERR max number of clients")) {
    return {errc::unavailable, text};
  }
  if (is("WRONGTYPE")) {
    return {errc::wrong_type, text + "; use another name or key_prefix"};
  }
  if (is("MISMATCH")) {
    return {errc::invalid_argument, text};
  }
  if (is("OOM")) {
    return {errc::out_of_memory, text + " (free some memory, or raise maxmemory)"};
  }
  if (is("NOAUTH") || is("WRONGPASS")) {
    return {errc::authentication, text};
  }
  const bool scripts =
      contains(error, "'eval") || contains(error, "'EVAL") || contains(error, "`EVAL");
  const std::string remedy = scripts ? "; allow EVAL and EVALSHA, or set scripting=false" : "";
  if (is("NOPERM") || contains(error, "ACL failure in script") ||
      contains(error, "The user executing the script")) {
    return {errc::permission, text + remedy};
  }
  if (contains(error, "unknown command")) {
    // The rest of that reply repeats the arguments.
    return {errc::unsupported, text.substr(0, text.find(", with args")) + remedy};
  }
  return {errc::server, text};
}

}  // namespace redlatch::detail
