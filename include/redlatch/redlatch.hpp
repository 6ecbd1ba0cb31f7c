#pragma once

// The whole library. A file that only takes locks compiles much faster with just their headers.

#include <redlatch/core.hpp>

#if __has_include(<hiredis/hiredis.h>)
#include <redlatch/client.hpp>
#endif
