#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/detail/api/claim_arguments.hpp>
#include <redlatch/detail/api/handles.hpp>
#include <redlatch/detail/api/kind.hpp>
#include <redlatch/finding.hpp>
#include <redlatch/inspection.hpp>
#include <redlatch/operation.hpp>
#include <redlatch/options.hpp>
#include <redlatch/release_result.hpp>
#include <redlatch/reply.hpp>
#include <redlatch/statistics.hpp>

namespace redlatch {

class lease;

namespace detail {

class client_interface;
class lock_handle;
struct first_look;
using client_ptr = std::shared_ptr<client_interface>;

/// The engine as the public types see it; they hold the contracts. It is abstract so that only a
/// file that makes a client compiles the engine. A call that returns an operation serves both the
/// blocking call and its `async_` form. Those that belong to a thread have a blocking form of their
/// own.
class client_interface {
 public:
  client_interface() = default;
  client_interface(const client_interface&) = delete;
  client_interface& operator=(const client_interface&) = delete;
  virtual ~client_interface() = default;

  /// Checks a lock's names and options, with no I/O. `permits` is 0 for a kind that has none.
  virtual spec_ptr define(kind which, std::span<const std::string_view> names,
                          const lock_options& options, std::int64_t permits) = 0;
  /// Ends this thread's holds through a lock object that is being destroyed.
  virtual void on_lock_object_destroyed(const lock_spec& spec) noexcept = 0;
  /// A lock's first name, which also gives the common order of locks.
  [[nodiscard]] virtual std::string_view name(const lock_spec& spec) const noexcept = 0;
  /// Whether one hold of `a` serves for `b` too. Throws if it would keep `b` out instead.
  [[nodiscard]] virtual bool covers(const lock_spec& a, const lock_spec& b) const = 0;
  /// The servers' addresses, for messages.
  [[nodiscard]] virtual std::string_view address() const noexcept = 0;
  virtual std::uint64_t random() = 0;

  /// Null if the lock stayed busy or the wait was stopped.
  virtual hold_ptr acquire(const spec_ptr& spec, clock::duration timeout,
                           const std::stop_token& stop, owner_kind by) = 0;
  virtual operation<lease> async_acquire(const spec_ptr& spec) = 0;
  virtual operation<std::optional<lease>> async_try_acquire(const spec_ptr& spec,
                                                            clock::duration timeout,
                                                            std::stop_token stop) = 0;
  virtual operation<std::optional<lease>> adopt(const spec_ptr& spec, std::string_view token,
                                                owner_kind by) = 0;
  /// Empties `writing`, if it is a lease of `writer`.
  virtual operation<lease> downgrade(lease& writing, const lock_spec& writer,
                                     const spec_ptr& reader, owner_kind by) = 0;
  /// An acquire by `owner_kind::thread`.
  virtual bool lock(const spec_ptr& spec, clock::duration timeout) = 0;
  /// The next holder may destroy the lock object before this returns, so `self` keeps the client.
  virtual void unlock(client_ptr self, const spec_ptr& spec) noexcept = 0;
  [[nodiscard]] virtual bool held_by_this_thread(const lock_spec& spec) noexcept = 0;
  /// The work of a `scoped_lock`, whose locks may be of any client.
  virtual std::vector<lease> acquire_all(std::span<const lock_handle* const> locks,
                                         clock::duration timeout, const std::stop_token& stop) = 0;
  /// Stops `target` when any of the leases is lost, for as long as the result lives.
  virtual std::shared_ptr<void> relay_losses(const std::vector<lease>& leases,
                                             const std::stop_source& target) = 0;

  [[nodiscard]] virtual clock::duration remaining(hold& hold) noexcept = 0;
  [[nodiscard]] virtual std::stop_token stop_token(const hold_ptr& hold) = 0;
  [[nodiscard]] virtual std::string token(const hold& hold) = 0;
  virtual operation<std::uint64_t> fence(const hold_ptr& hold) = 0;
  /// With no `ttl` it is `verify`.
  virtual operation<bool> extend(const hold_ptr& hold, std::optional<clock::duration> ttl) = 0;
  virtual release_result release(hold_ptr hold) noexcept = 0;
  virtual operation<release_result> async_release(lease& given) = 0;
  /// The destructor of a lease, whose share of this client is `self`.
  virtual void drop(client_ptr self, hold_ptr hold) noexcept = 0;
  /// Releases a lease that was never used: with no `min_hold`, and waiting only for a moment.
  virtual void roll_back(const hold_ptr& hold) noexcept = 0;
  virtual std::string detach(const hold_ptr& hold) = 0;
  virtual operation<std::string> async_detach(lease& given) = 0;

  using replies = std::vector<reply>;
  /// The library's `own` commands follow the user's, are not checked, and throw if they fail.
  virtual operation<replies> execute(const hold_ptr& hold, std::vector<command> commands,
                                     std::vector<command> own) = 0;
  /// The same, but it leaves out the replies to `own`. It sets `succeeded`, unless that is null.
  virtual operation<replies> commit(lease& given, std::vector<command> commands,
                                    std::vector<command> own,
                                    std::shared_ptr<std::atomic<bool>> succeeded) = 0;
  /// Fails with an error that is known already, on the client's threads as any other call does.
  virtual operation<replies> refusal(std::exception_ptr why) = 0;

  /// Throws unless the lock can serve a `once` or a `periodic`, and `time` is in range.
  virtual void check_job(const lock_spec& spec, std::string_view what,
                         std::chrono::milliseconds time) const = 0;
  /// For how long a wait of this length rides out an outage.
  [[nodiscard]] virtual clock::duration outage_timeout(const lock_spec& spec,
                                                       clock::duration wait) const noexcept = 0;
  /// Where a `once` or a `periodic` keeps what has been done under the lock.
  [[nodiscard]] virtual std::string record_key(const lock_spec& spec) const = 0;
  virtual operation<first_look> try_claim(const spec_ptr& spec, claim_arguments arguments,
                                          std::stop_token stop) = 0;
  virtual operation<bool> forget_record(const spec_ptr& spec) = 0;
  /// The client's clock, which a test may move.
  [[nodiscard]] virtual clock::time_point now() const noexcept = 0;
  /// It also ends when the client closes.
  virtual operation<void> sleep_until(clock::time_point time, std::stop_token stop) = 0;
  /// An error whose message names the lock and the servers.
  [[nodiscard]] virtual error job_error(const lock_spec& spec, errc code,
                                        std::string_view text) const = 0;
  /// Counts and reports an error that no call throws.
  virtual void report_error(const lock_spec& spec, std::string_view text) = 0;

  [[nodiscard]] virtual statistics stats() = 0;
  virtual operation<lock_info> inspect(std::string_view name) = 0;
  virtual operation<std::vector<lock_info>> list(std::string_view prefix) = 0;
  virtual operation<bool> force_unlock(std::string_view name) = 0;
  virtual operation<std::vector<std::string>> sweep(std::string_view prefix, sweep_mode mode) = 0;
  virtual operation<std::vector<finding>> check_deployment() = 0;
  virtual operation<void> close(clock::duration grace) = 0;
};

/// Lets the public types reach each other's insides, and nobody else.
struct access {
  template <class T>
  static auto& client_of(T& owner) noexcept {
    return owner.client_;
  }

  template <class T>
  static auto& handle_of(T& owner) noexcept {
    return owner.handle_;
  }

  template <class T, class... Arguments>
  static T make(Arguments&&... arguments) {
    return T{std::forward<Arguments>(arguments)...};
  }
};

}  // namespace detail
}  // namespace redlatch
