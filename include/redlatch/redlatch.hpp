#pragma once

// The whole library. A file that makes no client compiles much faster with <redlatch/locks.hpp>.

#include <redlatch/core.hpp>

#if __has_include(<hiredis/hiredis.h>)
#include <redlatch/client.hpp>
#endif
