#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <redlatch/event.hpp>

namespace redlatch {

/// The longest lock name, in bytes.
inline constexpr std::size_t max_name_size = 1024;
/// The most names in a `multi_mutex`.
inline constexpr std::size_t max_names = 1000;
/// The most permits of a `semaphore`, and the most stripes of a `striped_mutex`.
inline constexpr int max_permits = 1'000'000;
/// The shortest ttl: below it, drift and scheduling leave no time to renew.
inline constexpr std::chrono::milliseconds min_ttl{50};
/// The longest ttl, and the limit of every other duration in the options.
inline constexpr std::chrono::milliseconds max_ttl = std::chrono::hours{24 * 365};
/// The time that the first attempt of a wait always gets, however near the deadline is.
inline constexpr std::chrono::milliseconds first_attempt_time{250};

/// Settings for `rediss` URLs. Files are PEM.
struct tls_options {
  std::string ca_file{};      ///< Trust these authorities instead of the system's.
  std::string ca_path{};      ///< The same, as a hashed directory.
  std::string cert_file{};    ///< The client's certificate chain.
  std::string key_file{};     ///< Its private key; empty if `cert_file` holds it.
  std::string server_name{};  ///< The name to send and to check, if not the host's.
  bool verify = true;         ///< False accepts any certificate, and so any impostor.
};

/// A login, as `client_options::credentials` gives it.
struct credentials {
  std::string user{};  ///< Empty for the default user.
  std::string password{};
  /// How long from now the server accepts it. The client fetches the next one before then.
  std::optional<std::chrono::milliseconds> expires_in{};
};

/// Settings of a client. A value in the URL's query overrides the same field here.
struct client_options {
  /// Put before every name, to form its key.
  std::string key_prefix{};
  /// Bounds DNS, TCP, TLS and login together.
  std::chrono::milliseconds connect_timeout = std::chrono::seconds{2};
  /// Bounds one request, connecting included.
  std::chrono::milliseconds io_timeout = std::chrono::seconds{2};
  /// How long a wait rides out an outage before it throws `errc::unavailable`.
  std::chrono::milliseconds outage_timeout = std::chrono::seconds{30};
  /// An acquire, renewal or fence counts only once this many replicas have it.
  int min_replicas = 0;
  /// False is for a server that denies `EVAL`. The only locks are then `mutex`, `recursive_mutex`
  /// and `striped_mutex`, with no fences.
  bool scripting = true;
  /// The text after `@` in each token, which shows who holds a lock. Empty means `host:pid`.
  std::string owner{};
  tls_options tls{};
  /// Called in order, on a thread of the client, with no mutex held. May call the library.
  /// What it throws is dropped.
  std::function<void(const event&)> on_event{};
  /// A hold longer than this is reported as `event_type::held_too_long`.
  std::optional<std::chrono::milliseconds> long_hold{};
  /// Credentials for the Sentinels. Those in the URL are for the master.
  std::string sentinel_user{};
  std::string sentinel_password{};
  /// Redlock: distrust a node that restarted less than the longest ttl ago. Turn it off only if
  /// every node syncs every write to disk.
  bool restart_guard = true;
  /// Redlock: the longest ttl that any process uses. Set it if a name is taken with different ttls.
  std::chrono::milliseconds longest_ttl{0};
  /// Gives the login for a server's address, in place of the URL's. Called off the I/O thread: for
  /// a new connection, before the last login expires, and once after a refusal.
  std::function<redlatch::credentials(std::string_view server)> credentials{};
  /// A file that holds the password. It is read for each new connection, without its final newline.
  std::string password_file{};
  /// True makes waits and elections ride out a server that has never answered.
  bool wait_for_server = false;
  /// How far the clocks of one deployment's servers may differ. It is taken off every lease.
  std::chrono::milliseconds clock_offset{0};
  /// How long a name's fence counter outlives its last use.
  std::chrono::milliseconds fence_retention = std::chrono::hours{1};
  /// False leaves a released mutex free, so that other libraries' pollers get their share.
  bool hand_over = true;
};

/// Pauses between looks at a busy lock, where no message can wake the waiter. They double from
/// `min_delay` to `max_delay`, with jitter. A queued waiter looks at least every 500 ms, to keep
/// its place. A pause of more than 49 days is cut to that.
struct retry_policy {
  std::chrono::milliseconds min_delay{2};
  std::chrono::milliseconds max_delay{100};
};

/// Settings of a lock.
struct lock_options {
  /// How long the key outlives a holder that has died.
  std::chrono::milliseconds ttl = std::chrono::seconds{30};
  /// Renew at ttl/3. False gives a fixed lease.
  bool auto_renew = true;
  /// Renewal stops after this long, so the lease ends at most one ttl later.
  std::optional<std::chrono::milliseconds> max_hold{};
  /// An earlier release leaves the lock taken until this long after it was acquired.
  std::chrono::milliseconds min_hold{0};
  /// Fetch the fence in the acquire's round trip rather than at the first `fence()`.
  bool fenced = false;
  retry_policy retry{};
  /// A label for metrics and events. Use few distinct values.
  std::string group{};
  /// False makes `unlock()` and a lease's destructor send the release without waiting for it.
  bool wait_for_release = true;
  /// False makes a `redisson_mutex` or `recursive_mutex` refuse re-entry, as `mutex` does.
  bool reentrant = true;
  /// True makes a wait with no deadline start over at `outage_timeout`, and not throw. Each time is
  /// still counted and reported as an error. `election` and `periodic` set this.
  bool outlast_outages = false;
};

}  // namespace redlatch
