#pragma once

#include <redlatch/client.hpp>

#include "arguments.hpp"
#include "signals.hpp"

namespace cli {

/// Runs the command under the lock, and returns the exit status or throws a `failure`.
int run(const redlatch::client& client, const arguments& given, const signal_queue& signals);

}  // namespace cli
