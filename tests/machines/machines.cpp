// The engine's state machines, on a virtual clock and an in-memory server: no socket, thread or
// sleep. They are one translation unit, so that the engine is compiled once.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "subjects/acquire.cpp"
#include "subjects/admin.cpp"
#include "subjects/claims.cpp"
#include "subjects/deadlines.cpp"
#include "subjects/event_loop.cpp"
#include "subjects/expiry.cpp"
#include "subjects/extended_holds.cpp"
#include "subjects/fast_paths.cpp"
#include "subjects/guarded.cpp"
#include "subjects/hand_over.cpp"
#include "subjects/late_requests.cpp"
#include "subjects/lost_writes.cpp"
#include "subjects/migration.cpp"
#include "subjects/multi_acquire.cpp"
#include "subjects/own_releases.cpp"
#include "subjects/paused_scripts.cpp"
#include "subjects/pressure.cpp"
#include "subjects/queue_entries.cpp"
#include "subjects/quorum.cpp"
#include "subjects/rare_schedules.cpp"
#include "subjects/release.cpp"
#include "subjects/renewal.cpp"
#include "subjects/slow_votes.cpp"
#include "subjects/transactions.cpp"
// NOLINTEND(bugprone-suspicious-include)
