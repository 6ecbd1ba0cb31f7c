#pragma once

#include <poll.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/error.hpp>
#include <redlatch/reply.hpp>

namespace redlatch {

/// The least that a connection must do. `run` sends the commands in order on one server connection
/// and returns one reply each, by the deadline. It never sends a command twice, and reconnects only
/// after it has reported a failure. The client calls it from one thread, which it keeps for that.
template <class C>
concept blocking_connection =
    std::move_constructible<C> &&
    requires(C& connection, std::span<const command> commands, clock::time_point deadline) {
      { connection.run(commands, deadline) } -> std::same_as<std::vector<reply>>;
    };

/// A batch for a `polled_connection`. Its commands run in order on one server connection.
struct request {
  std::vector<command> commands{};
  /// When to stop waiting, and finish with `not_sent` or `unknown`.
  clock::time_point deadline{};
  /// The hash slot of its keys where the connection is sharded, or -1 for any server.
  int slot = -1;
  /// If set, gets the replies and returns more commands. Those run on the same server connection
  /// with nothing sent in between, as `WATCH` needs. Not called if a reply is missing or is a
  /// redirect.
  std::function<std::vector<command>(std::span<const reply>)> follow_up{};
  /// Set by the connection: one for each command, then one for each that `follow_up` returned.
  std::vector<reply> replies{};
  /// Set by the connection: a number that changes whenever it reconnects, or 0 if it cannot tell.
  std::uint64_t link = 0;
  /// It can put a token on the server. If it times out, it may still be on its way there.
  bool leaves_token = false;
  /// It removes a token that such a request may yet leave. A connection that still has the link of
  /// that request should write it there too, because nothing overtakes on one link.
  bool removes_late_token = false;
  /// Set by the connection if it has no answer, yet some server or Sentinel of the deployment has
  /// spoken, if only to refuse. So the address is right, and waiting may help.
  bool deployment_answered = false;
  /// For `check`. If it is set but empty, a connection may fill in the address of the server that
  /// it chose. One that does so must also send a request with an address here to that server.
  std::optional<std::string> server{};
  /// The time in which a healthy server answers it; by default `io_timeout`. The deadline can
  /// be much nearer, as when it is sent again. Then its timeout is no sign of a dead link.
  std::optional<clock::duration> answer_time{};
  /// Set by the connection if it has followed an `ASK`, which shows that the slot is migrating.
  bool followed_ask = false;
};

/// What polled connections wait for. The client polls for all of its connections at once.
struct poll_set {
  /// The time of this `prepare` or `advance`.
  clock::time_point now{};
  /// The latest time for the next `advance`.
  clock::time_point wake_at = clock::time_point::max();
  /// True asks the client to keep polling with no request open, as during a handshake. Otherwise
  /// an idle client does not poll before `wake_at`.
  bool busy = false;
  std::vector<pollfd> descriptors{};

  /// Waits for `POLLIN` or `POLLOUT` on a descriptor.
  void watch(int descriptor, short events) { descriptors.push_back({descriptor, events, 0}); }

  /// Brings `wake_at` forward.
  void wake_by(clock::time_point time) noexcept { wake_at = time < wake_at ? time : wake_at; }

  /// What the poll found for a descriptor.
  [[nodiscard]] short ready(int descriptor) const noexcept {
    for (const pollfd& each : descriptors) {
      if (each.fd == descriptor) {
        return each.revents;
      }
    }
    return 0;
  }
};

/// What a polled connection has to tell, beside replies.
enum class notice_type : std::uint8_t {
  connected,     ///< `subject` is a server's address.
  disconnected,  ///< `subject` is a server's address and `text` the cause. Once per outage.
  subscribed,    ///< `subject` is a channel that now hears `PUBLISH`.
  ssubscribed,   ///< `subject` is a channel that now hears `SPUBLISH`.
  unsubscribed,  ///< `subject` is a channel that was denied or cut off.
  message,       ///< `subject` is a channel and `text` the payload.
  warning,       ///< `subject` is a server's address and `text` a setting that is unsafe for locks.
  error,         ///< `subject` is a server's address and `text` a failure that cut no connection.
};

/// One piece of news from a polled connection.
struct notice {
  notice_type type{};
  std::string subject{};
  std::string text{};
};

/// Where `advance` appends its results.
struct progress {
  std::vector<request*> finished{};
  std::vector<notice> notices{};
};

/// A connection that never blocks, so that callers do their own I/O and many servers need no
/// threads. The client never calls two of these at once:
///  - `submit` queues a request, which stays alive until `advance` reports it, exactly once and by
///    its deadline. Requests for one server go out in the order of submission.
///  - `prepare` writes what it can and adds what it waits for. It may be called again without an
///    `advance` in between.
///  - `advance` follows the poll: it reads, connects and times out. `submit` and the subscription
///    calls may come between a `prepare` and its `advance`, and must not close a descriptor.
template <class C>
concept polled_connection =
    std::move_constructible<C> &&
    requires(C& connection, request& batch, poll_set& polls, progress& results) {
      connection.submit(batch);
      connection.prepare(polls);
      connection.advance(std::as_const(polls), results);
    };

/// A polled connection that can wake waiters; without it they poll. It restores a subscription
/// that was cut off until told to `unsubscribe`, and reports each change as a `notice`.
template <class C>
concept subscribing_connection =
    polled_connection<C> && requires(C& connection, const std::string& channel, int slot) {
      connection.subscribe(channel, slot);
      connection.unsubscribe(channel);
    };

/// A polled connection that may lead to a Cluster. `sharded` says whether it does, with no I/O.
/// `shards` gives one slot of each master in the slot map that it has now.
template <class C>
concept sharded_connection = polled_connection<C> && requires(const C& connection) {
  { connection.sharded() } -> std::same_as<bool>;
  { connection.shards() } -> std::same_as<std::vector<int>>;
};

/// What `basic_client` runs on. Either form may add `std::string address() const`, which then
/// names the server in errors.
template <class C>
concept connection = blocking_connection<C> || polled_connection<C>;

}  // namespace redlatch
