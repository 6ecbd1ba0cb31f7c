// A library to preload into a server. It sets the server's wall clock one second ahead.

#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <ctime>

// These ask the kernel directly. `dlsym` allocates, and the server's allocator reads the clock.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" int clock_gettime(clockid_t id, timespec* now) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_clock_gettime, id, now));
  if (result == 0 && id == CLOCK_REALTIME) {
    ++now->tv_sec;
  }
  return result;
}

extern "C" int gettimeofday(timeval* now, void* /*zone*/) noexcept {
  timespec exact{};
  const int result = clock_gettime(CLOCK_REALTIME, &exact);
  *now = {exact.tv_sec, exact.tv_nsec / 1000};
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
