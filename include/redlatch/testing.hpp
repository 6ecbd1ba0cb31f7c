#pragma once

// A Redis for unit tests. Link `redlatch::testing`, which brings Lua 5.1.

#include <chrono>
#include <memory>
#include <string_view>
#include <utility>

#include <redlatch/core.hpp>
#include <redlatch/detail/testing/client_group.hpp>

namespace redlatch::testing {

/// A server in memory, with no process, socket or file. It runs the same scripts as a real one, for
/// clients of the ordinary type. Any thread may call it, and its clients may outlive it.
///
/// `lose`, `set_down` and `advance` return when the clients have acted on the change, and their
/// stop callbacks, completions and events have run. They wait up to a second for a callback that
/// blocks. A thread that they wake from a blocking call goes on at its own pace.
class server {
 public:
  /// A new client. Options about connecting have no effect, and any `min_replicas` is met. Throws
  /// `errc::invalid_argument` for a bad option.
  [[nodiscard]] redlatch::client client(client_options options = {}) {
    return detail::access::make<redlatch::client>(std::in_place, clients_.add(std::move(options)));
  }

  /// Takes a lock from its holders, fires their stop tokens and lets the next waiter in. `name` is
  /// without the clients' `key_prefix`. False if the lock was free.
  bool lose(std::string_view name) { return clients_.lose(name); }

  /// While it is down, every request of a client fails at once. It keeps its keys, which go on
  /// expiring.
  void set_down(bool down) {
    clients_.server->set_down(down);
    clients_.advance({});
  }

  /// Skips that much time, for the server and all its clients, as if it had passed: holds are
  /// renewed, keys expire and waits time out. Real time passes as well, and `redlatch::clock` stays
  /// real. Throws `errc::invalid_argument` for a time that is negative, or over a century in all.
  template <class Rep, class Period>
  void advance(std::chrono::duration<Rep, Period> time) {
    const detail::exact_nanoseconds total =
        detail::exact_nanoseconds{time} + clients_.server->time->skipped();
    if (!(time.count() >= 0) || detail::to_timeout(total) == detail::forever) {
      detail::reject("the time to advance must be from zero to a century in all");
    }
    clients_.advance(detail::to_timeout(time));
  }

  /// Runs a command, also while the server is down, so that a test can set data up and check it.
  /// A command that fails, or that this server does not know, gives an error reply.
  reply call(const command& words) { return clients_.server->call(words); }

 private:
  detail::testing::client_group clients_;
};

}  // namespace redlatch::testing
