#pragma once

#include <redlatch/detail/api/handles.hpp>
#include <redlatch/event.hpp>

namespace redlatch::detail {

/// What the engine tells the outside, beside the outcomes of operations. These calls come from
/// inside the event loop, so they must not run user code or call the engine.
class observer {
 public:
  observer() = default;
  observer(const observer&) = delete;
  observer& operator=(const observer&) = delete;
  virtual ~observer() = default;

  [[nodiscard]] virtual bool wants_events() const noexcept = 0;
  /// The observer sets the event's time. False if it had to drop the event.
  virtual bool publish(event what) = 0;
  /// A hold is about to end, by a release or a loss.
  virtual void on_hold_ended(hold& hold) = 0;
  /// A hold that has ended was lost. A release can show that, too.
  virtual void on_hold_lost(hold& hold) = 0;
  /// The client is closing, so every holder should stop.
  virtual void on_closing() = 0;
};

}  // namespace redlatch::detail
