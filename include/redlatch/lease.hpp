#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/error.hpp>

namespace redlatch {

/// How a hold ended.
enum class release_result {
  released,     ///< It stood until now, and the server has let it go.
  lost,         ///< It had ended already, so others may have held the lock meanwhile.
  unconfirmed,  ///< No answer within `io_timeout`. The client keeps trying until the key expires.
};

/// One hold of any kind of lock. It is move-only, releases in its destructor and may move between
/// threads. Its `const` calls are thread-safe. Those that ask the server take at most `io_timeout`
/// a round trip, and throw `errc::unavailable` if they get no answer.
class [[nodiscard]] lease {
 public:
  /// An empty lease, as after a move, `release` or `detach`. It is never valid.
  lease() noexcept = default;
  lease(lease&&) noexcept = default;

  /// Releases what this lease held.
  lease& operator=(lease&& other) noexcept {
    if (this != &other) {
      release();
      service_ = std::move(other.service_);
      handle_ = std::move(other.handle_);
    }
    return *this;
  }

  lease(const lease&) = delete;
  lease& operator=(const lease&) = delete;
  ~lease() { release(); }

  /// Whether the hold stands, by the local clock and with no I/O. Once false, false for good.
  [[nodiscard]] bool valid() const noexcept { return remaining() > clock::duration::zero(); }

  /// How long the hold stands if no renewal succeeds. Never more than the server grants.
  [[nodiscard]] clock::duration remaining() const noexcept {
    return handle_ ? service_->remaining(*handle_) : clock::duration::zero();
  }

  /// Fires when the hold is lost, before the key can expire, and not when it is released. Its
  /// callbacks run on a thread of the client and may call the library. An empty lease's has fired.
  [[nodiscard]] std::stop_token stop_token() const {
    if (handle_) {
      return service_->stop_token(handle_);
    }
    const std::stop_source fired;
    fired.request_stop();
    return fired.get_token();
  }

  /// The value in Redis: a random UUID, `@` and the owner. New for every hold.
  [[nodiscard]] std::string token() const {
    return handle_ ? service_->token(*handle_) : std::string{};
  }

  /// A number larger than that of every earlier exclusive hold of this name, and constant for this
  /// one. The first call asks the server, unless the lock is `fenced`. Throws `errc::lease_lost` if
  /// the hold ended before it had one, and `errc::unsupported` for a reader or a permit.
  [[nodiscard]] std::uint64_t fence() const {
    require_hold();
    return service_->fence(handle_);
  }

  /// Asks the server whether the hold stands. If not, the lease is lost.
  [[nodiscard]] bool verify() const { return handle_ && service_->verify(handle_); }

  /// Makes the hold last at least `ttl` from now. It never shortens a hold, nor revives a lost one.
  /// Later renewals use the lock's own ttl.
  template <class Rep, class Period>
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is also a command
  bool extend(std::chrono::duration<Rep, Period> ttl) const {
    return handle_ && service_->extend(handle_, detail::to_timeout(ttl));
  }

  /// Ends the hold and empties the lease. An empty lease gives `lost`.
  release_result release() noexcept {
    if (!handle_) {
      return release_result::lost;
    }
    const release_result result = service_->release(handle_);
    handle_.reset();
    service_.reset();
    return result;
  }

  /// Stops renewing, empties the lease and returns its token, for `mutex::adopt` in another
  /// process. The key stays for what is left of its ttl. Throws `errc::lease_lost` if the hold has
  /// ended, and `errc::unsupported` unless this is the only hold of a one-name mutex.
  [[nodiscard]] std::string detach() {
    require_hold();
    std::string given_up = service_->detach(handle_);
    handle_.reset();
    service_.reset();
    return given_up;
  }

 private:
  friend detail::access;

  lease(std::shared_ptr<detail::service> service, detail::hold_ptr hold) noexcept
      : service_{std::move(service)}, handle_{std::move(hold)} {}

  void roll_back() noexcept {
    service_->roll_back(handle_);
    handle_.reset();
  }

  void require_hold() const {
    if (!handle_) {
      throw error{errc::lease_lost, "redlatch: the lease is empty: released, detached or moved"};
    }
  }

  std::shared_ptr<detail::service> service_;
  detail::hold_ptr handle_;
};

}  // namespace redlatch
