// What every kind promises on every deployment and connection.

// NOLINTBEGIN(bugprone-suspicious-include): a folder is one unit, so its headers compile once
#include "locks/contract/fences.cpp"
#include "locks/contract/holding.cpp"
#include "locks/contract/locking.cpp"
#include "locks/contract/waiting.cpp"
// NOLINTEND(bugprone-suspicious-include)
