// The in-memory server, and the test kit that is built on it.

// NOLINTBEGIN(bugprone-suspicious-include): one unit, so that the server compiles once
#include "kit/against_redis.cpp"
#include "kit/contract.cpp"
#include "kit/server.cpp"
#include "manual_example.cpp"
// NOLINTEND(bugprone-suspicious-include)
