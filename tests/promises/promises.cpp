// The promises under rare schedules and under load, and beside other libraries, on real servers.

#include <iostream>

#include "promises/child.hpp"

// NOLINTBEGIN(bugprone-suspicious-include): the subjects are one unit, so their headers compile
// once
#include "promises/subjects/abandoned_waits.cpp"
#include "promises/subjects/blips.cpp"
#include "promises/subjects/clock_offset.cpp"
#include "promises/subjects/fence_retention.cpp"
#include "promises/subjects/late_acquires.cpp"
#include "promises/subjects/limits.cpp"
#include "promises/subjects/lost_grants.cpp"
#include "promises/subjects/mixed_modes.cpp"
#include "promises/subjects/moved_leases.cpp"
#include "promises/subjects/paused_after_hand_over.cpp"
#include "promises/subjects/pollers.cpp"
#include "promises/subjects/redisson_neighbours.cpp"
#include "promises/subjects/redlock_repair.cpp"
#include "promises/subjects/self_deadlock.cpp"
#include "promises/subjects/shutdown.cpp"
#include "promises/subjects/signal_handlers.cpp"
#include "promises/subjects/stop_tokens.cpp"
#include "promises/subjects/tracing.cpp"
#include "promises/subjects/without_scripts.cpp"
// NOLINTEND(bugprone-suspicious-include)

int main(int argc, char** argv) try {
  if (const auto child = argc > 1 ? redlatch::test::child_program::find(argv[1]) : nullptr) {
    return child({argv + 2, argv + argc});
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}
