#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <redlatch/clock.hpp>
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

/// What the engine has learnt of one node.
struct node_record {
  static constexpr std::chrono::milliseconds long_silence{250};

  std::string address;
  std::size_t open = 0;
  /// Since when it has owed an answer.
  clock::time_point silent_since{};
  bool failed = false;
  bool ever_answered = false;

  /// The connection that the next two were read on, or 0. Another may lead to another process.
  std::uint64_t link = 0;
  std::string run_id{};
  /// The server started no later than this, if it has said.
  std::optional<clock::time_point> started{};

  /// Whether it is probably down, and so not worth waiting for.
  [[nodiscard]] bool suspect(clock::time_point now) const noexcept {
    return failed || (open > 0 && now - silent_since > long_silence);
  }

  void read_info(std::string_view info, std::uint64_t on_link, clock::time_point now) {
    link = on_link;
    run_id = info_field(info, "run_id");
    started.reset();
    const auto uptime = parse_integer(info_field(info, "uptime_in_seconds"));
    // It is the difference of two whole seconds, so up to one too large.
    if (uptime && *uptime < 1'000'000'000) {
      started = now - std::chrono::seconds{*uptime > 0 ? *uptime - 1 : 0};
    }
  }
};

}  // namespace redlatch::detail
