// One server, or the way to it, going wrong.

// NOLINTBEGIN(bugprone-suspicious-include): a folder is one unit, so its headers compile once
#include "locks/faults/broken_links.cpp"
#include "locks/faults/outages.cpp"
#include "locks/faults/server_limits.cpp"
#include "locks/faults/wall_clock.cpp"
// NOLINTEND(bugprone-suspicious-include)
