#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <redlatch/clock.hpp>
#include <redlatch/detail/util/server_info.hpp>
#include <redlatch/detail/util/text.hpp>

namespace redlatch::detail {

/// What the engine has learnt of one node.
struct node_health {
  static constexpr std::chrono::milliseconds long_silence{250};

  std::string address;
  /// Requests with no reply yet.
  std::size_t open = 0;
  /// Since when it has owed an answer.
  clock::time_point silent_since{};
  clock::time_point last_answer{};
  /// Near the shortest recent time for an answer. A pause of this process barely changes it.
  clock::duration round_trip{};
  /// Near the longest recent time for an answer.
  clock::duration slow_round_trip{};
  /// Its last request got no answer, or its connection has broken since.
  bool failed = false;
  /// It refused the last request that waited for replicas, or too few of them confirmed that.
  bool write_unconfirmed = false;
  bool ever_answered = false;

  /// The connection that the next two were read on, or 0. Another may lead to another process.
  std::uint64_t link = 0;
  std::string run_id{};
  /// The server started no later than this, if it has said.
  std::optional<clock::time_point> started{};

  /// How long to wait for an answer that can decide a vote.
  [[nodiscard]] clock::duration time_to_answer() const noexcept { return 2 * slow_round_trip; }

  /// Whether it is not worth waiting for.
  [[nodiscard]] bool probably_down(clock::time_point now) const noexcept {
    return failed || (open > 0 && now - silent_since >
                                      std::max<clock::duration>(long_silence, time_to_answer()));
  }

  void on_sent(clock::time_point now) noexcept { silent_since = open++ == 0 ? now : silent_since; }

  void on_failed(bool deployment_answered) noexcept {
    --open;
    failed = true;
    ever_answered = ever_answered || deployment_answered;
  }

  void on_answered(clock::time_point sent, clock::time_point now) noexcept {
    --open;
    const bool first = last_answer == clock::time_point{};
    round_trip =
        first ? now - sent
              : std::min(now - sent, round_trip + (round_trip / 8) + std::chrono::microseconds{1});
    slow_round_trip = std::max(now - sent, slow_round_trip - (slow_round_trip / 8));
    silent_since = last_answer = now;
    failed = false;
    ever_answered = true;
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
