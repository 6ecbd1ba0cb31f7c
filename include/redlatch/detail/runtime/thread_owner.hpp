#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <redlatch/detail/lock/hold.hpp>
#include <redlatch/detail/os/platform.hpp>

namespace redlatch::detail {

/// The calling thread as an owner of holds. In the destructors of statics its life has ended.
REDLATCH_SHARED inline owner this_thread_owner() {
  thread_local bool exiting = false;
  struct thread_exit_flag {
    std::shared_ptr<const void> life = std::make_shared<char>();
    ~thread_exit_flag() { exiting = true; }
  };
  // An address or a thread's own id would pass to a later thread, with the holds that it left.
  static std::atomic<std::uint64_t> last_id = 0;
  const thread_local std::uint64_t id = ++last_id;
  if (exiting) {
    return {id};
  }
  const thread_local thread_exit_flag own;
  return {id, own.life};
}

}  // namespace redlatch::detail
