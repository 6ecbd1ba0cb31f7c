// Redlock, replicas, failover and resharding.

// NOLINTBEGIN(bugprone-suspicious-include): a folder is one unit, so its headers compile once
#include "locks/deployments/failover.cpp"
#include "locks/deployments/min_replicas.cpp"
#include "locks/deployments/redlock.cpp"
#include "locks/deployments/resharding.cpp"
// NOLINTEND(bugprone-suspicious-include)
