#pragma once

#include <atomic>
#include <cstdint>

#include <redlatch/detail/lock/owner.hpp>
#include <redlatch/detail/os/platform.hpp>

namespace redlatch::detail {

/// The calling thread as an owner of holds. It ends with the thread. A destructor that runs later,
/// as that of a static does, gets an owner with the same id that never ends.
REDLATCH_SHARED inline owner this_thread_owner() {
  // An address or a thread's own id would pass to a later thread, with the holds that it left.
  static std::atomic<std::uint64_t> last_id = 0;
  const thread_local std::uint64_t id = ++last_id;
  thread_local bool exiting = false;
  struct until_thread_exit {
    owner who{id};
    ~until_thread_exit() {
      exiting = true;
      who.end();
    }
  };
  if (exiting) {
    return owner{id};
  }
  const thread_local until_thread_exit own;
  return own.who;
}

}  // namespace redlatch::detail
