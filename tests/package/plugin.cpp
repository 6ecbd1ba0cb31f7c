// A shared library with hidden visibility, which has its own copy of all that is inline.

#include "plugin.hpp"

extern "C" {

bool plugin_sees_unavailable(void (*fail)()) {
  try {
    fail();
  } catch (const redlatch::error& thrown) {
    return thrown.code() == redlatch::errc::unavailable;
  }
  return false;
}

void plugin_fail(redlatch::errc code) { throw redlatch::error{code, "from the plugin"}; }

const std::error_category* plugin_category() { return &redlatch::error_category(); }
}
