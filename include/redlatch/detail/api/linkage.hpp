#pragma once

// A few functions lead from the public types to the engine. Header-only, each file that makes a
// client defines them inline. With `redlatch::compiled`, which defines REDLATCH_COMPILED, only the
// file that includes <redlatch/src.hpp> does.

#ifdef REDLATCH_COMPILED
#define REDLATCH_ENTRY
#else
#define REDLATCH_ENTRY inline
#endif
