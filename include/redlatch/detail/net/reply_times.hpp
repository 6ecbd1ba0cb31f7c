#pragma once

#include <algorithm>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/link.hpp>

namespace redlatch::detail::net {

/// How long a link's server takes to reply, and what follows from that for a request.
class reply_times {
 public:
  explicit reply_times(const server_link& link) : link_{link} {}

  /// The server owes no reply at this time.
  void on_nothing_owed(clock::time_point now) noexcept { owed_since_ = now; }

  /// A transaction's reads have been written, or answered.
  void on_reads_written(clock::time_point now) noexcept { reads_written_at_ = now; }
  void on_reads_answered(clock::time_point now) noexcept { round_trip_ = now - reads_written_at_; }

  /// Whether a server that owes a reply has been silent for too long for this request.
  ///
  /// The time runs from the write, and not from the request's start. Otherwise the requests that
  /// have waited for a new connection would close that one too. A request is written a moment after
  /// its start, so a little less than its whole time is enough.
  [[nodiscard]] bool is_silent_for(const request& batch, clock::time_point now) const {
    return now - std::max(owed_since_, link_.heard_at()) >= answer_time(batch) * 3 / 4;
  }

  /// Whether it is a transaction with too little time for its two round trips and a margin.
  ///
  /// In a backlog, each would take the link just before its deadline, and none would finish. A new
  /// one always goes, so that one slow answer does not stop them for good.
  [[nodiscard]] bool cannot_finish(const request& batch, clock::time_point now) const {
    return batch.follow_up &&
           batch.deadline < now + std::min(3 * round_trip_, answer_time(batch) / 2);
  }

 private:
  [[nodiscard]] clock::duration answer_time(const request& batch) const {
    return batch.answer_time.value_or(link_.settings().io_timeout);
  }

  const server_link& link_;
  clock::time_point owed_since_;
  clock::time_point reads_written_at_;
  clock::duration round_trip_{};
};

}  // namespace redlatch::detail::net
