// Other processes, forks, and what a client takes from its own.

// NOLINTBEGIN(bugprone-suspicious-include): a folder is one unit, so its headers compile once
#include "locks/processes/fork.cpp"
#include "locks/processes/invariants.cpp"
#include "locks/processes/resources.cpp"
#include "locks/processes/stalls.cpp"
#include "locks/processes/worker.cpp"
// NOLINTEND(bugprone-suspicious-include)
