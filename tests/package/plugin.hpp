#pragma once

#include <redlatch/error.hpp>

#pragma GCC visibility push(default)
extern "C" {

/// Whether `fail` throws `errc::unavailable`, as the plugin sees it.
bool plugin_sees_unavailable(void (*fail)());
/// Throws an error with this code.
void plugin_fail(redlatch::errc code);
const std::error_category* plugin_category();
}
#pragma GCC visibility pop
