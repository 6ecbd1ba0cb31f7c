#pragma once

#include <stdexcept>
#include <string>

namespace cli {

/// One way to fail: its name in JSON, and its exit status.
struct outcome {
  const char* name;
  int status;
};

// The numbers are those of <sysexits.h> and of the shell.
inline constexpr outcome bad_usage{"usage", 64};
inline constexpr outcome wrong_type{"wrong_type", 65};
inline constexpr outcome unavailable{"unavailable", 69};
inline constexpr outcome other_error{"error", 70};
inline constexpr outcome busy{"busy", 75};
inline constexpr outcome lost{"lost", 76};
inline constexpr outcome denied{"denied", 77};
inline constexpr outcome unsafe{"unsafe", 78};
inline constexpr outcome cannot_execute{"cannot_execute", 126};
inline constexpr outcome not_found{"not_found", 127};

/// Ends the program with a message.
class failure : public std::runtime_error {
 public:
  failure(outcome how, const std::string& message) : runtime_error{message}, how_{how} {}
  [[nodiscard]] outcome how() const { return how_; }

 private:
  outcome how_;
};

}  // namespace cli
