#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <redlatch/detail/net/url_mistakes.hpp>
#include <redlatch/error.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail::net {

/// Decodes `%41`. Any other `%` stands for itself, as in a password that was pasted unencoded.
inline std::string percent_decode(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string pair = text[at] == '%' ? lower_case(text.substr(at + 1, 2)) : std::string{};
    if (pair.size() == 2 && pair.find_first_not_of(hex_digits) == std::string::npos) {
      result += static_cast<char>((hex_digits.find(pair[0]) * 16) + hex_digits.find(pair[1]));
      at += 2;
    } else {
      result += text[at];
    }
  }
  return result;
}

/// The field that a query option sets. At most one pointer is set, and none for an unknown name.
struct option_field {
  std::string* text = nullptr;
  bool* flag = nullptr;
  int* count = nullptr;
  std::chrono::milliseconds* duration = nullptr;
  /// It means nothing without TLS.
  bool tls = false;

  [[nodiscard]] bool known() const noexcept {
    return text != nullptr || flag != nullptr || count != nullptr || duration != nullptr;
  }
};

inline option_field find_option(std::string_view name, client_options& options, int& database) {
  if (name == "long_hold") {
    return {.duration = &options.long_hold.emplace()};
  }
  struct named {
    std::string_view name;
    option_field field;
  };
  for (const named& each : {
           named{"db", {.count = &database}},
           named{"key_prefix", {.text = &options.key_prefix}},
           named{"connect_timeout", {.duration = &options.connect_timeout}},
           named{"io_timeout", {.duration = &options.io_timeout}},
           named{"outage_timeout", {.duration = &options.outage_timeout}},
           named{"min_replicas", {.count = &options.min_replicas}},
           named{"scripting", {.flag = &options.scripting}},
           named{"owner", {.text = &options.owner}},
           named{"sentinel_user", {.text = &options.sentinel_user}},
           named{"sentinel_password", {.text = &options.sentinel_password}},
           named{"restart_guard", {.flag = &options.restart_guard}},
           named{"longest_ttl", {.duration = &options.longest_ttl}},
           named{"password_file", {.text = &options.password_file}},
           named{"wait_for_server", {.flag = &options.wait_for_server}},
           named{"clock_offset", {.duration = &options.clock_offset}},
           named{"fence_retention", {.duration = &options.fence_retention}},
           named{"hand_over", {.flag = &options.hand_over}},
           named{"ca_file", {.text = &options.tls.ca_file, .tls = true}},
           named{"ca_path", {.text = &options.tls.ca_path, .tls = true}},
           named{"cert_file", {.text = &options.tls.cert_file, .tls = true}},
           named{"key_file", {.text = &options.tls.key_file, .tls = true}},
           named{"server_name", {.text = &options.tls.server_name, .tls = true}},
           named{"verify", {.flag = &options.tls.verify, .tls = true}},
       }) {
    if (each.name == name) {
      return each.field;
    }
  }
  return {};
}

inline bool is_option(std::string_view name) {
  client_options scratch;
  int database = 0;
  return find_option(name, scratch, database).known();
}

inline std::chrono::milliseconds parse_duration(const std::string& name, std::string_view value) {
  const std::string_view digits = value.substr(0, value.find_first_not_of("0123456789"));
  const std::string_view unit = value.substr(digits.size());
  std::int64_t scale = 0;
  if (unit == "ms" || value == "0") {
    scale = 1;
  } else if (unit == "s") {
    scale = 1000;
  } else if (unit == "m") {
    scale = 60'000;
  } else if (unit == "h") {
    scale = 3'600'000;
  }
  const auto count = scale == 0 ? std::nullopt : parse_number(digits, max_ttl.count() / scale);
  if (!count) {
    bad_url(name + " must be a duration such as 500ms, 2s, 1m or 1h, and at most a year");
  }
  return std::chrono::milliseconds{*count * scale};
}

inline bool parse_flag(const std::string& name, std::string_view value) {
  if (value == "true" || value == "1" || value == "yes" || value == "on") {
    return true;
  }
  if (value != "false" && value != "0" && value != "no" && value != "off") {
    bad_url(name + " must be true or false");
  }
  return false;
}

inline int parse_count(const std::string& name, std::string_view value) {
  const auto count = parse_number(value, 1'000'000);
  if (!count) {
    bad_url(name + " must be a whole number from 0 to 1000000");
  }
  return static_cast<int>(*count);
}

/// The name is shown only if it has the form of an option, and so is no key or token.
[[noreturn]] inline void unknown_option(const std::string& name, std::string_view value,
                                        bool may_be_password) {
  const std::string_view spelling = our_spelling(name);
  if (!spelling.empty() && !may_be_password) {
    bad_url("unknown option '" + name + "'; " + std::string{spelling});
  }
  if (may_be_password || value.empty() || value.starts_with('=') || name.size() > 24 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string::npos) {
    bad_url(
        "unknown option, not shown as it may be part of a password; write & in a password as %26");
  }
  bad_url("unknown option '" + name + "'");
}

/// Applies `a=1&b=2`. Errors never show a value, nor a name that may be the tail of a password.
inline void apply_query(std::string_view query, bool tls, client_options& options, int& database) {
  bool after_password = false;
  while (!query.empty()) {
    const bool secret = after_password || contains(query, "@");
    std::string_view value = take_until(query, '&');
    if (value.empty()) {
      continue;
    }
    const bool has_value = contains(value, "=");
    const std::string name{take_until(value, '=')};
    const option_field field = find_option(name, options, database);
    if (!field.known()) {
      unknown_option(name, value, secret);
    }
    if (!has_value) {
      bad_url(name + " needs a value");
    }
    if (!tls && field.tls) {
      bad_url(name + " needs a TLS scheme such as rediss://");
    }
    if (name != "sentinel_password" && contains(value, "password=")) {
      bad_url("the value of " + name + " runs into another option; put & between them");
    }
    after_password = after_password || name == "sentinel_password";
    if (field.text) {
      *field.text = percent_decode(value);
    } else if (field.flag) {
      *field.flag = parse_flag(name, lower_case(value));
    } else if (field.count) {
      *field.count = parse_count(name, value);
    } else {
      *field.duration = parse_duration(name, lower_case(value));
    }
  }
}

}  // namespace redlatch::detail::net
