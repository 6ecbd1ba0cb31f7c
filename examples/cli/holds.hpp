#pragma once

#include <optional>
#include <stop_token>

#include <redlatch/claim.hpp>
#include <redlatch/client.hpp>
#include <redlatch/lease.hpp>

#include "arguments.hpp"

namespace cli {

/// What the command runs under.
struct holds {
  /// Only with `--once`. If it is done, there is no lease.
  std::optional<redlatch::claim> claim;
  /// Empty if the lock stayed busy.
  std::optional<redlatch::lease> lease;
};

/// Waits for them, until `--wait` is over or the token fires. It starts over if the claim is lost
/// during the wait for the lock.
holds take_holds(const redlatch::client& client, const arguments& given,
                 const std::stop_token& stop);

}  // namespace cli
