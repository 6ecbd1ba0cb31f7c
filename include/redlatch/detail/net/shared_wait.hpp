#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/util/text.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail::net {

/// `WAIT` blocks its connection, so one for each request would limit a client to one request for
/// each round trip to the replica. But a `WAIT` covers every earlier write on its connection. So a
/// link has at most one in flight, and the requests that are written meanwhile share the next.
///
/// `WAIT` compares only offsets. So it also passes for a write that a failover has undone, if this
/// server has become the master again since. The request's deadline bounds that time.
class shared_wait {
 public:
  /// If the commands end in a `WAIT`, notes that it is owed and returns true.
  bool take_over(std::span<const command> commands, clock::time_point deadline) {
    if (commands.size() < 2 || commands.back().size() != 3 || commands.back()[0] != "WAIT") {
      return false;
    }
    const auto replicas = parse_number(commands.back()[1], std::numeric_limits<int>::max());
    const std::chrono::milliseconds timeout{
        parse_number(commands.back()[2], max_ttl.count()).value_or(0)};
    if (!replicas || timeout.count() == 0) {
      return false;
    }
    // The longest timeout counts. Otherwise a stream of impatient acquires could fail every
    // renewal.
    owed_ = {std::max(owed_.replicas, *replicas), std::max(owed_.timeout, timeout),
             std::max(owed_.deadline, deadline)};
    return true;
  }

  [[nodiscard]] bool due() const noexcept { return !in_flight_ && owed_.timeout.count() != 0; }

  /// The `WAIT` to send now. It ends before the deadline, so that a count arrives and not nothing.
  command start(clock::time_point now) {
    using std::chrono::milliseconds;
    const auto left = std::chrono::duration_cast<milliseconds>(owed_.deadline - now);
    const milliseconds timeout = std::clamp(left * 3 / 4, milliseconds{1}, owed_.timeout);
    command words{"WAIT", std::to_string(owed_.replicas), std::to_string(timeout.count())};
    owed_ = {};
    in_flight_ = true;
    return words;
  }

  void on_reply() noexcept { in_flight_ = false; }

 private:
  struct terms {
    std::int64_t replicas = 0;
    std::chrono::milliseconds timeout{};
    clock::time_point deadline{};
  };

  terms owed_;
  bool in_flight_ = false;
};

}  // namespace redlatch::detail::net
