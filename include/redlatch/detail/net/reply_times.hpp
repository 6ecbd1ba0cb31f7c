#pragma once

#include <algorithm>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>

namespace redlatch::detail::net {

/// How long the server of one connection may take, and has taken, to reply.
class reply_times {
 public:
  /// `usual` is for a request that has no `answer_time`.
  explicit reply_times(clock::duration usual) noexcept : usual_{usual} {}

  /// A transaction's reads have been written, or answered.
  void on_reads_written(clock::time_point now) noexcept { reads_written_at_ = now; }
  void on_reads_answered(clock::time_point now) noexcept { round_trip_ = now - reads_written_at_; }

  /// For how long the server must owe a reply in silence, before the timeout of this request shows
  /// a dead connection. Otherwise the requests that have waited for a new connection would close
  /// that one too. A request is written a moment after its start, so this is not all of its time.
  [[nodiscard]] clock::duration longest_silence(const request& batch) const noexcept {
    return batch.answer_time.value_or(usual_) * 3 / 4;
  }

  /// Whether it is a transaction with too little time for its two round trips and a margin. In a
  /// backlog, each would take the connection just before its deadline, and none would finish. A new
  /// one always goes, so that one slow answer does not stop them for good.
  [[nodiscard]] bool cannot_finish(const request& batch, clock::time_point now) const noexcept {
    const auto needed = std::min(3 * round_trip_, batch.answer_time.value_or(usual_) / 2);
    return batch.follow_up && batch.deadline < now + needed;
  }

 private:
  clock::duration usual_;
  clock::time_point reads_written_at_;
  clock::duration round_trip_{};
};

}  // namespace redlatch::detail::net
