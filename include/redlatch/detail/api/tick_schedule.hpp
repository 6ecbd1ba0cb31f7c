#pragma once

#include <cstdint>

namespace redlatch::detail {

/// What is stored about a `periodic`. Times are in ms since 1970, and 0 if there is no record.
struct tick_record {
  std::int64_t due = 0;  ///< Of the last tick that was started.
  std::int64_t attempt = 0;
  std::int64_t fence = 0;
  std::int64_t finished = 0;  ///< When the last finished tick was due.

  [[nodiscard]] constexpr tick_record as_finished() const noexcept {
    return {due, attempt, fence, due};
  }
};

/// Decides from the server's time and the record whether a tick is to run.
struct tick_schedule {
  std::int64_t period = 1;
  std::int64_t offset = 0;
  std::int64_t attempts = 1;

  /// When the latest tick was due.
  [[nodiscard]] constexpr std::int64_t latest(std::int64_t now) const noexcept {
    const std::int64_t past = (now - (offset % period)) % period;
    return now - (past < 0 ? past + period : past);
  }

  /// The record of the attempt that is to start now. Its `attempt` is 0 if there is to be none.
  [[nodiscard]] constexpr tick_record next_attempt(const tick_record& last,
                                                   std::int64_t now_us) const noexcept {
    const std::int64_t due = latest(now_us / 1000);
    const std::int64_t before = due == last.due ? last.attempt : 0;
    // If the server's clock has stepped back, an older tick looks like the latest.
    if (due <= last.finished || due < last.due || before >= attempts) {
      return {};
    }
    return {.due = due,
            .attempt = before + 1,
            .fence = now_us > last.fence ? now_us : last.fence + 1,
            .finished = last.attempt == 0 ? due - period : last.finished};
  }

  /// How many ticks fell between the last finished one and this one.
  [[nodiscard]] constexpr std::int64_t missed(const tick_record& record) const noexcept {
    return (record.due - record.finished - 1) / period;
  }
};

}  // namespace redlatch::detail
