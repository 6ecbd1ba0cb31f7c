#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/finding.hpp>
#include <redlatch/inspection.hpp>
#include <redlatch/operation.hpp>
#include <redlatch/options.hpp>
#include <redlatch/statistics.hpp>

namespace redlatch {
namespace detail {

/// If this is incomplete, include `<redlatch/client.hpp>`, or `<redlatch/core.hpp>` for a
/// connection of your own. They hold the engine, which only a file that makes a client has to
/// compile.
template <class Connection>
struct client_maker;

}  // namespace detail

/// A cheap, copyable, thread-safe handle on one Redis deployment. It connects on first use. Locks
/// and leases keep its engine alive, so no order of destruction is wrong. After `fork`, the child's
/// copy throws `errc::forked` and never touches the parent's holds.
template <class Connection>
class basic_client {
 public:
  /// The URL picks the deployment. Throws `errc::invalid_argument` for a bad URL or option.
  explicit basic_client(std::string_view url, client_options options = {})
      : client_{detail::client_maker<Connection>::make(url, std::move(options))} {}

  /// Runs on a connection of your own.
  template <std::same_as<Connection> Given>
  explicit basic_client(Given given, client_options options = {}) {
    std::vector<Connection> connections;
    connections.push_back(std::move(given));
    client_ = detail::client_maker<Connection>::make(std::move(connections), std::move(options));
  }

  // With no move operations a move copies, so a client is never empty.
  basic_client(const basic_client&) = default;
  basic_client& operator=(const basic_client&) = default;
  ~basic_client() = default;

  /// The counters of this client's locks, with no I/O.
  [[nodiscard]] statistics stats() const { return client_->stats(); }

  /// Who holds a lock and how many wait. Throws `errc::wrong_type` for a key that is no lock.
  [[nodiscard]] lock_info inspect(std::string_view name) const { return async_inspect(name).get(); }
  [[nodiscard]] operation<lock_info> async_inspect(std::string_view name) const {
    return client_->inspect(name);
  }

  /// The held locks whose names start with `prefix`, in order of name, found by `SCAN`. It leaves
  /// out every key that it cannot recognise as a lock.
  [[nodiscard]] std::vector<lock_info> list(std::string_view prefix = {}) const {
    return async_list(prefix).get();
  }
  [[nodiscard]] operation<std::vector<lock_info>> async_list(std::string_view prefix = {}) const {
    return client_->list(prefix);
  }

  /// Takes a lock from its holders and wakes its waiters; false if it was free. A holder learns of
  /// it at its next renewal or `verify()`, and until then believes that it holds the lock. Throws
  /// `errc::wrong_type` for a key that is neither a known lock nor a string with an expiry.
  bool force_unlock(std::string_view name) const {  // NOLINT(*-nodiscard): also a command
    return async_force_unlock(name).get();
  }
  [[nodiscard]] operation<bool> async_force_unlock(std::string_view name) const {
    return client_->force_unlock(name);
  }

  /// The names under `prefix`, which must not be empty, of the locks that have no expiry and so
  /// would never free themselves. It leaves alone whatever it cannot recognise as a lock.
  // NOLINTNEXTLINE(*-nodiscard): also a command
  std::vector<std::string> sweep(std::string_view prefix,
                                 sweep_mode mode = sweep_mode::report) const {
    return async_sweep(prefix, mode).get();
  }
  [[nodiscard]] operation<std::vector<std::string>> async_sweep(
      std::string_view prefix, sweep_mode mode = sweep_mode::report) const {
    return client_->sweep(prefix, mode);
  }

  /// Connects, and reports what about the deployment breaks or weakens a promise, the worst first.
  /// It writes a few keys of its own under `key_prefix`, which expire. Throws, as a lock would, if
  /// no server lets it in.
  [[nodiscard]] std::vector<finding> check() const { return async_check().get(); }
  [[nodiscard]] operation<std::vector<finding>> async_check() const {
    return client_->check_deployment();
  }

  /// Shuts the client down, for all its copies. Open waits and later calls end with `errc::closed`,
  /// and every stop token fires. Holders get `grace` to finish: their leases stay valid and work as
  /// before. Then it ends the holds that are left, as lost, and waits for their releases.
  template <class Rep = std::int64_t, class Period = std::milli>
  void close(std::chrono::duration<Rep, Period> grace = {}) const {
    async_close(grace).get();
  }
  template <class Rep = std::int64_t, class Period = std::milli>
  operation<void> async_close(std::chrono::duration<Rep, Period> grace = {}) const {
    return client_->close(detail::to_timeout(grace));
  }

 private:
  friend detail::access;

  basic_client(std::in_place_t /*tag*/, detail::client_ptr made) : client_{std::move(made)} {}

  detail::client_ptr client_;
};

class hiredis_connection;

/// The client over hiredis. Include `<redlatch/client.hpp>` to make one.
using client = basic_client<hiredis_connection>;

}  // namespace redlatch
