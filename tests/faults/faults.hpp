#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "faults/dice.hpp"
#include "faults/rig.hpp"

namespace redlatch::faults {

struct fault {
  std::string_view name;
  /// Does the harm, lets it last, and mends it. It adds whom it hits to `target`.
  void (*strike)(rig& site, dice& luck, fault_record& target);
  /// A failover replaces a master on purpose, and declares any lapse itself.
  harm does = harm::none;
};

/// Faults of one list come one at a time. The three lists run side by side.
std::vector<fault> worker_faults();
std::vector<fault> network_faults(const setup& on);
std::vector<fault> server_faults(const setup& on);

}  // namespace redlatch::faults
