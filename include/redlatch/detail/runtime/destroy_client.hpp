#pragma once

#include <memory>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/api/non_blocking_scope.hpp>
#include <redlatch/detail/runtime/client_runtime.hpp>

namespace redlatch::detail {

/// Drops a share of a client. If it was the last, the client ends on a thread of its own.
inline void drop_without_blocking(client_ptr& client) noexcept {
  const non_blocking_scope scope;
  client.reset();
}

/// The deleter of a client. `runtime` is part of `client`.
inline void destroy_client(const client_interface* client, client_runtime& runtime) noexcept {
  if (runtime.forked()) {
    return;
  }
  if (!runtime.driver.on_io_thread()) {
    if (!non_blocking_scope::is_active()) {
      delete client;
      return;
    }
    runtime.send_last_releases();  // The process may end before the rest has run.
  }
  runtime.watcher.post(callback_queue::completions,
                       [client, delay = runtime.delay_exit()] { delete client; });
}

}  // namespace redlatch::detail
