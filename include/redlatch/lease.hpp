#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/error.hpp>
#include <redlatch/operation.hpp>
#include <redlatch/release_result.hpp>
#include <redlatch/reply.hpp>

namespace redlatch {

#ifdef REDLATCH_COMPILED
// Otherwise every file would compile the results of an empty lease. <redlatch/src.hpp> has them.
namespace detail {
extern template operation<bool> ready_operation<bool>(bool, std::exception_ptr);
extern template operation<release_result> ready_operation<release_result>(release_result,
                                                                          std::exception_ptr);
extern template operation<std::uint64_t> failed_operation<std::uint64_t>(errc, const char*);
extern template operation<std::string> failed_operation<std::string>(errc, const char*);
extern template operation<std::vector<reply>> failed_operation<std::vector<reply>>(errc,
                                                                                   const char*);
}  // namespace detail
#endif

/// One hold of any kind of lock. It is move-only, releases in its destructor and may move between
/// threads. Its `const` calls are thread-safe. Those that ask the server take at most `io_timeout`
/// a round trip, and throw `errc::unavailable` if they get no answer. Each has an `async_` form.
///
/// A lease from an `async_` call belongs to no thread. Its destructor sends the release without
/// waiting for it, as that of any lease does with `lock_options::wait_for_release` off.
class [[nodiscard]] lease {
 public:
  /// An empty lease, as after a move, `release` or `detach`. It is never valid.
  lease() noexcept = default;
  lease(lease&&) noexcept = default;

  /// Releases what this lease held.
  lease& operator=(lease&& other) noexcept {
    if (this != &other) {
      drop();
      client_ = std::move(other.client_);
      handle_ = std::move(other.handle_);
    }
    return *this;
  }

  lease(const lease&) = delete;
  lease& operator=(const lease&) = delete;
  ~lease() { drop(); }

  /// Whether the hold stands, by the local clock and with no I/O. Once false, false for good.
  [[nodiscard]] bool valid() const noexcept { return remaining() > clock::duration::zero(); }

  /// How long the hold stands if no renewal succeeds. Never more than the server grants.
  [[nodiscard]] clock::duration remaining() const noexcept {
    return handle_ ? client_->remaining(*handle_) : clock::duration::zero();
  }

  /// Fires when the hold is lost, before the key can expire, and not when it is released. Its
  /// callbacks run on a thread of the client and may call the library. An empty lease's has fired.
  [[nodiscard]] std::stop_token stop_token() const {
    if (handle_) {
      return client_->stop_token(handle_);
    }
    std::stop_source fired;  // NOLINT(misc-const-correctness): libc++ needs it so
    fired.request_stop();
    return fired.get_token();
  }

  /// The value in Redis: a random UUID, `@` and the owner. New for every hold.
  [[nodiscard]] std::string token() const {
    return handle_ ? client_->token(*handle_) : std::string{};
  }

  /// A number larger than that of every earlier exclusive hold of this name, and constant for this
  /// one. The first call asks the server, unless the lock is `fenced`. Throws `errc::lease_lost` if
  /// the hold ended before it had one, and `errc::unsupported` for a reader or a permit.
  [[nodiscard]] std::uint64_t fence() const { return async_fence().get(); }
  [[nodiscard]] operation<std::uint64_t> async_fence() const {
    return handle_ ? client_->fence(handle_)
                   : detail::failed_operation<std::uint64_t>(errc::lease_lost, is_empty);
  }

  /// Asks the server whether the hold stands. If not, the lease is lost.
  [[nodiscard]] bool verify() const { return async_verify().get(); }
  [[nodiscard]] operation<bool> async_verify() const { return ask(std::nullopt); }

  /// Makes the hold last at least `ttl` from now. It never shortens a hold, nor revives a lost one.
  /// Later renewals use the lock's own ttl.
  template <class Rep, class Period>
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is also a command
  bool extend(std::chrono::duration<Rep, Period> ttl) const {
    return async_extend(ttl).get();
  }
  template <class Rep, class Period>
  [[nodiscard]] operation<bool> async_extend(std::chrono::duration<Rep, Period> ttl) const {
    return ask(detail::to_timeout(ttl));
  }

  /// Guarded commands: the server checks the hold and runs them in one atomic step, at most once.
  /// A command's second word is its key, used as written; on Cluster it must be in the lock's slot.
  /// A command that fails gives an error reply in its place, and the others still run.
  ///
  /// It takes at most three times `io_timeout`. After `errc::outcome_unknown` the commands ran once
  /// or not at all. After any other error none ran: `errc::lease_lost` if the hold is gone,
  /// `errc::invalid_argument` for a command that is refused, `errc::unsupported` over Redlock.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is also a command
  std::vector<reply> execute(command_list commands) const {
    return async_execute(std::move(commands)).get();
  }
  [[nodiscard]] operation<std::vector<reply>> async_execute(command_list commands) const {
    return handle_ ? client_->execute(handle_, std::move(commands), {})
                   : detail::failed_operation<std::vector<reply>>(errc::lease_lost, is_empty);
  }

  /// `execute` and `release` in one step. It empties the lease and ends the hold also if it fails,
  /// unless the commands are refused before they are sent.
  std::vector<reply> commit(command_list commands) {
    return async_commit(std::move(commands)).get();
  }

  /// The same. It empties the lease at once. If it is never started, it only releases.
  operation<std::vector<reply>> async_commit(command_list commands) {
    return handle_ ? client_->commit(*this, std::move(commands), {}, nullptr)
                   : detail::failed_operation<std::vector<reply>>(errc::lease_lost, is_empty);
  }

  /// Ends the hold and empties the lease. An empty lease gives `lost`.
  release_result release() noexcept {
    if (!handle_) {
      return release_result::lost;
    }
    const release_result result = client_->release(std::move(handle_));
    client_.reset();
    return result;
  }

  /// The same. It empties the lease at once, and releases even if the operation is never started.
  operation<release_result> async_release() {
    return handle_ ? client_->async_release(*this)
                   : detail::ready_operation<release_result>(release_result::lost);
  }

  /// Stops renewing, empties the lease and returns its token, for `mutex::adopt` in another
  /// process. The key stays for what is left of its ttl. Throws `errc::lease_lost` if the hold has
  /// ended, and `errc::unsupported` unless this is the only hold of a one-name mutex.
  [[nodiscard]] std::string detach() {
    if (!handle_) {
      throw error{errc::lease_lost, is_empty};
    }
    std::string given_up = client_->detach(handle_);
    handle_.reset();
    client_.reset();
    return given_up;
  }

  /// The same. It empties the lease at once, and releases the hold if it fails or is never started.
  operation<std::string> async_detach() {
    return handle_ ? client_->async_detach(*this)
                   : detail::failed_operation<std::string>(errc::lease_lost, is_empty);
  }

 private:
  friend detail::access;

  static constexpr const char* is_empty =
      "redlatch: the lease is empty: released, detached or moved";

  lease(detail::client_ptr owner, detail::hold_ptr hold) noexcept
      : client_{std::move(owner)}, handle_{std::move(hold)} {}

  [[nodiscard]] operation<bool> ask(std::optional<clock::duration> ttl) const {
    return handle_ ? client_->extend(handle_, ttl) : detail::ready_operation<bool>(false);
  }

  void drop() noexcept {
    if (handle_) {
      detail::client_interface& owner = *client_;
      owner.drop(std::move(client_), std::move(handle_));
    }
  }

  detail::client_ptr client_;
  detail::hold_ptr handle_;
};

}  // namespace redlatch
