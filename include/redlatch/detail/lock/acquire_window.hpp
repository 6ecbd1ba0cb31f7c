#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// What the `acquire_window` needs of an acquire.
class window_user {
 public:
  window_user() = default;
  window_user(const window_user&) = delete;
  window_user& operator=(const window_user&) = delete;
  virtual ~window_user() = default;

  /// There is room for its request.
  virtual void on_turn() = 0;
};

enum class acquire_priority : std::uint8_t {
  granted,  ///< It confirms a grant.
  normal,
  background,  ///< It only takes its place in the queue again.
};

/// Limits how many acquire requests are open at once. If thousands were sent together, renewals
/// would wait behind them on the connection, and the last would time out on a healthy server.
class acquire_window {
 public:
  /// No acquire is admitted while this many requests are open, not even to confirm a grant.
  static constexpr std::size_t most_open = 2048;

  /// Without scripts a request has the connection to itself for a round trip, so fewer may be open.
  explicit acquire_window(bool scripting) : size_{scripting ? most_open : 64} {}

  /// Whether a request may be sent now. A grant ends soon, so half of the room is kept for the
  /// requests that confirm one.
  [[nodiscard]] bool admits(acquire_priority level) const noexcept {
    return open_ < (level == acquire_priority::granted ? size_ : size_ / 2);
  }

  /// Gives a waiter its turn when there is room. Those with a higher priority usually go first.
  void wait(acquire_priority level, std::shared_ptr<window_user> next) {
    waiting_.at(static_cast<std::size_t>(level)).push_back(std::move(next));
  }

  void on_sent() noexcept { ++open_; }

  /// Where an outage begins for a call that was ready to ask at `asked_at`. Its time in front of
  /// the window counts, as far as no acquire got a yes or a no in it.
  [[nodiscard]] clock::time_point held_up_since(clock::time_point asked_at) const noexcept {
    return std::max(asked_at, last_success_);
  }

  /// Whether the failures of others have held up such a call for all of `outage_timeout`.
  [[nodiscard]] bool has_timed_out(const node_group& nodes, clock::time_point asked_at) const {
    return outage_ &&
           nodes.now() - held_up_since(asked_at) >= to_timeout(nodes.options.outage_timeout);
  }

  /// Why the latest request failed, if it did and that may pass.
  [[nodiscard]] const std::optional<failure>& outage() const noexcept { return outage_; }

  void on_answered(const quorum_request& asked, clock::time_point now) {
    outage_.reset();
    if (asked.count().granted() || asked.count().contested()) {
      last_success_ = now;
    } else if (failure why = asked.cause(); why.transient()) {
      outage_ = std::move(why);
    }
    make_room();
  }

  /// Counts one request less as open, and gives waiters their turns.
  void make_room() {
    using enum acquire_priority;
    --open_;
    give_turns(granted);
    if (++answers_ % answers_per_background_turn == 0) {
      give_turns(background);
    }
    give_turns(normal);
    give_turns(background);
  }

 private:
  // Now and then background waiters go before normal ones. Otherwise they would never get a turn
  // under a lasting overload.
  static constexpr std::size_t answers_per_background_turn = 16;

  void give_turns(acquire_priority level) {
    auto& queue = waiting_.at(static_cast<std::size_t>(level));
    while (!queue.empty() && admits(level)) {
      const auto next = std::move(queue.front());
      queue.pop_front();
      next->on_turn();
    }
  }

  std::size_t size_;
  std::size_t open_ = 0;
  std::size_t answers_ = 0;
  clock::time_point last_success_{};
  std::optional<failure> outage_;
  std::array<std::deque<std::shared_ptr<window_user>>, 3> waiting_;  // By priority.
};

}  // namespace redlatch::detail
