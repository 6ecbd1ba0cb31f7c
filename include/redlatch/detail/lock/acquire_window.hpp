#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <utility>

namespace redlatch::detail {

/// Limits how many acquire requests are open at once. If thousands were sent together, renewals
/// would wait behind them on the connection, and the last would time out on a healthy server.
class acquire_window {
 public:
  /// Without scripts a request has the connection to itself for a round trip, so fewer may be open.
  explicit acquire_window(bool scripting) : size_{scripting ? 1024U : 32U} {}

  [[nodiscard]] bool full() const noexcept { return open_ >= size_; }

  /// Calls `on_turn` when there is room, after the `urgent` ones if it is not.
  void wait(bool urgent, std::function<void()> on_turn) {
    (urgent ? urgent_ : background_).push_back(std::move(on_turn));
  }

  void on_sent() noexcept { ++open_; }

  void on_answered() {
    --open_;
    while (!full() && !(urgent_.empty() && background_.empty())) {
      auto& queue = urgent_.empty() ? background_ : urgent_;
      const auto next = std::move(queue.front());
      queue.pop_front();
      next();
    }
  }

 private:
  std::size_t size_;
  std::size_t open_ = 0;
  std::deque<std::function<void()>> urgent_;
  std::deque<std::function<void()>> background_;
};

}  // namespace redlatch::detail
