// The asynchronous calls without Asio.

// NOLINTBEGIN(bugprone-suspicious-include): one unit, so that the headers compile once
#include "async/not_blocking.cpp"
#include "async/operations.cpp"
// NOLINTEND(bugprone-suspicious-include)
