#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include <redlatch/lease.hpp>

#include "arguments.hpp"
#include "signals.hpp"

namespace cli {

/// Waits for a lock, until the token fires. Empty if it stayed busy.
using lock_taker = std::function<std::optional<redlatch::lease>(const std::stop_token&)>;

/// Runs the command under the lock, and returns the exit status or throws a `failure`.
int run(const arguments& given, const lock_taker& take, const signal_queue& signals);

}  // namespace cli
