#pragma once

#include <algorithm>
#include <chrono>
#include <iterator>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/address_attempt.hpp>
#include <redlatch/detail/net/address_list.hpp>

namespace redlatch::detail::net {

/// The shortest and the longest time between two attempts to connect.
inline constexpr std::chrono::milliseconds min_reconnect_pause{8};
inline constexpr std::chrono::milliseconds max_reconnect_pause{250};

/// Makes connections to one server, within `connect_timeout` each. It tries the next address when
/// one fails or has had its share of that time. A slow one stays open meanwhile, and the first good
/// handshake wins.
class connector {
 public:
  connector(connection_settings& settings, endpoint server, bool check_eviction)
      : settings_{&settings}, server_{std::move(server)}, check_eviction_{check_eviction} {}

  [[nodiscard]] const endpoint& server() const noexcept { return server_; }
  /// Set once it has connected, if the login is one that is fetched.
  [[nodiscard]] std::optional<link_login>& login() noexcept { return login_; }

  /// Only between attempts.
  void set_endpoint(const endpoint& server) {
    server_ = server;
    login_.reset();
    warning_.clear();
  }

  void start(clock::time_point now) {
    deadline_ = now + settings_->connect_timeout;
    next_at_ = {};
    preferred_.clear();
    refusal_.reset();
    if (settings_->logins.fetched() && !login_) {
      login_.emplace(settings_->logins.of(server_.name()));
    }
  }

  void cancel() noexcept {
    open_.clear();
    newest_ = nullptr;
    to_retry_.clear();
    addresses_.clear();
  }

  /// Makes the next attempt prefer another address than the last one did.
  void mark_failed() {
    if (!preferred_.empty()) {
      addresses_.mark_failed(std::exchange(preferred_, {}));
    }
  }

  void prepare(poll_set& polls) {
    polls.busy = true;
    polls.wake_by(deadline_);
    if (addresses_.resolving()) {
      addresses_.watch(polls);
    } else if (addresses_.left() > 0) {
      polls.wake_by(next_at_);
    } else if (!to_retry_.empty()) {
      polls.wake_by(retry_at_);
    }
    for (address_attempt& each : open_) {
      each.prepare(polls);
    }
  }

  /// Continues the attempt. It ends by setting `connected`, or with a failure.
  maybe_failure advance(const poll_set& polls, std::unique_ptr<stream>& connected) {
    if (maybe_failure found = addresses_.resolving() ? addresses_.resolve(server_) : std::nullopt) {
      return found;
    }
    for (auto each = open_.begin(); each != open_.end();) {
      if (!advance_attempt(*each, polls)) {
        each = remove_failed(each);
      } else if (each->has_succeeded()) {
        connected = finish(each);
        return std::nullopt;
      } else {
        ++each;
      }
    }
    while (addresses_.left() > 0 && polls.now >= next_at_) {
      try_next_address(polls);
    }
    if (open_.empty() && !addresses_.resolving()) {
      return refusal_.value_or(last_failure_);
    }
    if (polls.now >= deadline_) {
      return refusal_.value_or(failure{errc::unavailable, timeout_reason()});
    }
    // The open addresses may stay silent until the deadline, while one that has failed is back.
    if (addresses_.left() == 0 && polls.now >= retry_at_) {
      for (const raw_address& each : std::exchange(to_retry_, {})) {
        add_attempt(each);
        begin_last_attempt(polls);
      }
    }
    return std::nullopt;
  }

  /// What the attempt is waiting for.
  [[nodiscard]] const char* timeout_reason() const noexcept {
    if (open_.empty()) {
      return "timed out resolving the host name";
    }
    const auto connected = std::ranges::find_if(open_, &address_attempt::is_connected);
    return (connected != open_.end() ? *connected : open_.front()).timeout_reason();
  }

 private:
  using position = std::list<address_attempt>::iterator;

  // An address may be last because it passes the handshake but cannot serve. If it started before
  // the others had had their shares, it could win every attempt.
  void try_next_address(const poll_set& polls) {
    const raw_address& address = addresses_.take_next();
    begin_share(polls.now);
    preferred_ = preferred_.empty() ? address : preferred_;
    newest_ = &add_attempt(address);
    begin_last_attempt(polls);
  }

  // The newest address gets a share of the time that is left to connect, and another for its
  // handshake.
  void begin_share(clock::time_point now) noexcept {
    next_at_ = now + ((deadline_ - now) / static_cast<clock::rep>(addresses_.left() + 1));
  }

  address_attempt& add_attempt(const raw_address& address) {
    return open_.emplace_back(*settings_, endpoint{server_.host, server_.port, address}, login_,
                              check_eviction_);
  }

  void begin_last_attempt(const poll_set& polls) {
    if (!advance_attempt(open_.back(), polls)) {
      remove_failed(std::prev(open_.end()));
    }
  }

  // Returns the attempt after it.
  position remove_failed(position failed) {
    if (&*failed != newest_) {
      return open_.erase(failed);
    }
    newest_ = nullptr;
    next_at_ = {};
    // The earlier addresses have had their shares. If they are silent, they must not hide an error
    // such as a wrong password. But once the settings have worked, a slow one may be the right one.
    const bool shows_mistake = !last_failure_.transient() && settings_->links == 0;
    return open_.erase(shows_mistake ? open_.begin() : failed, std::next(failed));
  }

  // False if it has failed.
  bool advance_attempt(address_attempt& attempt, const poll_set& polls) {
    const bool had_begun = attempt.has_begun_handshake();
    const maybe_failure found = attempt.advance(polls);
    if (!found) {
      if (&attempt == newest_ && !had_begun && attempt.has_begun_handshake()) {
        begin_share(polls.now);
      }
      return true;
    }
    last_failure_ = *found;
    if (attempt.is_connected() && (!refusal_ || (refusal_->transient() && !found->transient()))) {
      refusal_ = found;
    }
    login_ = attempt.login();
    addresses_.mark_failed(attempt.address());
    if (found->transient()) {
      retry_at_ = to_retry_.empty() ? polls.now + max_reconnect_pause : retry_at_;
      to_retry_.push_back(attempt.address());
    }
    return false;
  }

  std::unique_ptr<stream> finish(position winner) {
    std::for_each(open_.begin(), winner,
                  [this](const address_attempt& each) { addresses_.mark_failed(each.address()); });
    preferred_ = winner->address();
    login_ = winner->login();
    if (std::string warning = winner->warning(); !warning.empty() && warning != warning_) {
      warning_ = std::move(warning);
      settings_->deployment->notices.push_back({notice_type::warning, server_.name(), warning_});
    }
    auto connected = winner->finish();
    cancel();
    return connected;
  }

  connection_settings* settings_;
  endpoint server_;
  bool check_eviction_;
  std::optional<link_login> login_;
  /// The last one that was reported.
  std::string warning_;
  address_list addresses_;
  /// The address that was tried first, and then the one that has won.
  raw_address preferred_;
  std::list<address_attempt> open_;
  /// The one that `try_next_address` started last, while it is open.
  const address_attempt* newest_ = nullptr;
  clock::time_point deadline_;
  /// When to try the next address.
  clock::time_point next_at_;
  /// The addresses that have failed in this attempt, and may come back.
  std::vector<raw_address> to_retry_;
  clock::time_point retry_at_;
  failure last_failure_;
  /// The failure of an address that had connected. It says more than "cannot connect" does.
  maybe_failure refusal_;
};

}  // namespace redlatch::detail::net
