#pragma once

#include <memory>
#include <utility>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/runtime/client_runtime.hpp>

// The end of a client waits a moment for its last releases. These keep that wait away from the
// threads that must never block.

namespace redlatch::detail {

inline bool& this_thread_must_not_block() noexcept {
  thread_local bool flag = false;
  return flag;
}

/// Drops a share of a client. If it was the last, the client ends on a thread of its own.
inline void drop_without_blocking(client_ptr& client) noexcept {
  const bool before = std::exchange(this_thread_must_not_block(), true);
  client.reset();
  this_thread_must_not_block() = before;
}

/// The deleter of a client. `runtime` is part of `client`.
inline void destroy_client(const client_interface* client, client_runtime& runtime) noexcept {
  if (runtime.forked()) {
    return;
  }
  if (!runtime.driver.on_io_thread()) {
    if (!this_thread_must_not_block()) {
      delete client;
      return;
    }
    runtime.send_last_releases();  // The process may end before the rest has run.
  }
  runtime.watcher.post(callback_queue::completions, [client] { delete client; });
}

}  // namespace redlatch::detail
