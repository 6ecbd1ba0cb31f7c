#pragma once

#include <algorithm>
#include <chrono>
#include <span>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/resp.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail::net {

/// Notices when a connection leads to a proxy that cannot reach its server. A new connection may
/// lead to another proxy, through another address or a load balancer.
class proxy_health {
 public:
  /// A request has all of its replies.
  void on_answered(std::span<const reply> replies, clock::time_point now) {
    const bool failed = std::ranges::any_of(
        replies, [](const reply& each) { return is_error(each, error_kind::proxy_failure); });
    failing_since_ = failed ? std::min(failing_since_, now) : never;
    is_cut_off_ = failed && now - failing_since_ >= failing_time;
  }

  /// Every request has failed for some time. A proxy that still reaches some servers is kept.
  [[nodiscard]] bool is_cut_off() const noexcept { return is_cut_off_; }

 private:
  static constexpr std::chrono::milliseconds failing_time{100};

  clock::time_point failing_since_ = never;
  bool is_cut_off_ = false;
};

}  // namespace redlatch::detail::net
