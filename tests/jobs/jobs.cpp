// Guarded commands, `once` and `periodic`, as one translation unit.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "subjects/bad_input.cpp"
#include "subjects/faults.cpp"
#include "subjects/guarded.cpp"
#include "subjects/once.cpp"
#include "subjects/periodic.cpp"
// NOLINTEND(bugprone-suspicious-include)
