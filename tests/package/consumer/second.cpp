// A second file with the whole library in it: anything that is not inline is defined twice.

#include <redlatch/redlatch.hpp>

bool is_busy(redlatch::mutex& lock) { return !lock.try_acquire(); }
