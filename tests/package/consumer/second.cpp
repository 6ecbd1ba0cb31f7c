// With WHOLE_LIBRARY this file has the engine too, so anything that is not inline is defined twice.

#ifdef WHOLE_LIBRARY
#include <redlatch/redlatch.hpp>
#else
#include <redlatch/mutex.hpp>
#endif

bool is_busy(redlatch::mutex& lock) { return !lock.try_acquire(); }
