// Guards, arguments, deadlines, hand-over and renewal.

// NOLINTBEGIN(bugprone-suspicious-include): a folder is one unit, so its headers compile once
#include "locks/calls/arguments.cpp"
#include "locks/calls/deadlines.cpp"
#include "locks/calls/hand_over.cpp"
#include "locks/calls/loss_callbacks.cpp"
#include "locks/calls/renewal.cpp"
#include "locks/calls/scoped_lock.cpp"
#include "locks/calls/standard_guards.cpp"
// NOLINTEND(bugprone-suspicious-include)
