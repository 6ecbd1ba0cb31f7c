#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include <redlatch/claim.hpp>
#include <redlatch/lease.hpp>

#include "arguments.hpp"
#include "signals.hpp"

namespace cli {

/// What the command runs under.
struct holds {
  /// Only with `--once`. If it is done, there is no lease.
  std::optional<redlatch::claim> claim;
  /// Empty if the lock stayed busy.
  std::optional<redlatch::lease> lease;
};

/// Waits for them, until the token fires.
using lock_taker = std::function<holds(const std::stop_token&)>;

/// Runs the command under the lock, and returns the exit status or throws a `failure`.
int run(const arguments& given, const lock_taker& take, const signal_queue& signals);

}  // namespace cli
