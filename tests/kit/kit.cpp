// The in-memory server, and the test kit that is built on it.

// NOLINTBEGIN(bugprone-suspicious-include): one unit, so that the server compiles once
#include "kit/against_redis.cpp"
// NOLINTEND(bugprone-suspicious-include)
