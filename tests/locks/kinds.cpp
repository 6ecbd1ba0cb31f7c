// Each kind's own rules.

// NOLINTBEGIN(bugprone-suspicious-include): a folder is one unit, so its headers compile once
#include "locks/kinds/fair_mutex.cpp"
#include "locks/kinds/mismatches.cpp"
#include "locks/kinds/multi_mutex.cpp"
#include "locks/kinds/mutex.cpp"
#include "locks/kinds/recursive_mutex.cpp"
#include "locks/kinds/semaphore.cpp"
#include "locks/kinds/shared_mutex.cpp"
#include "locks/kinds/striped_mutex.cpp"
// NOLINTEND(bugprone-suspicious-include)
