#pragma once

#include <functional>
#include <stop_token>

#include "arguments.hpp"
#include "holds.hpp"
#include "signals.hpp"

namespace cli {

/// Waits for the holds, until the token fires.
using lock_taker = std::function<holds(const std::stop_token&)>;

/// Runs the command under the lock, and returns the exit status or throws a `failure`.
int run(const arguments& given, const lock_taker& take, const signal_queue& signals);

}  // namespace cli
