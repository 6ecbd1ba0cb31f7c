#pragma once

// The whole engine. With REDLATCH_COMPILED defined in every file of a program, exactly one file
// includes this. The CMake target `redlatch::compiled` does both.

#include <redlatch/detail/net/open_url.hpp>
#include <redlatch/detail/runtime/make_client.hpp>
