#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/resolver.hpp>
#include <redlatch/detail/os/socket.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail::net {

/// Gets a connected socket, by trying each address of a server in turn. Addresses that failed in
/// earlier attempts come last.
class dialer {
 public:
  /// Comes before each attempt. If the last one failed after an address had used up its share, the
  /// server may be too slow for any share. So then the next address gets all of the time.
  void reset_shares(bool last_attempt_failed) noexcept {
    shares_time_ = !(last_attempt_failed && share_ran_out_);
    share_ran_out_ = false;
  }

  /// Starts or continues an attempt, and sets `connected` when it succeeds. If that socket proves
  /// to be of no use, another call goes on with the next address. The caller enforces the deadline;
  /// here it is shared out, so that a silent address leaves time for the others.
  maybe_failure advance(const endpoint& server, const poll_set& polls, clock::time_point deadline,
                        descriptor& connected) {
    int number = 0;
    if (resolving()) {
      if (maybe_failure found = resolver_.resolve(server, addresses_); found || resolving()) {
        return found;
      }
      put_failed_last();
    } else if (socket_ && polls.ready(socket_.get()) != 0) {
      number = connect_result(socket_);
      if (number == 0) {
        connected = std::move(socket_);
        return std::nullopt;
      }
    } else if (socket_ && polls.now < move_on_at_) {
      return std::nullopt;
    } else {
      number = ETIMEDOUT;
    }
    while (has_next()) {
      share_ran_out_ = share_ran_out_ || (next_ > 0 && polls.now >= move_on_at_);
      mark_failed();
      current_ = addresses_[next_++];
      restart_share(polls.now, deadline);
      number = start_connect(to_socket_address(current_), socket_);
      if (number == 0) {
        return std::nullopt;
      }
    }
    return system_failure("cannot connect", number);
  }

  void watch(poll_set& polls) const {
    if (resolving()) {
      resolver_.watch(polls);
    } else {
      polls.watch(socket_.get(), POLLOUT);
      polls.wake_by(move_on_at_);
    }
  }

  [[nodiscard]] bool resolving() const noexcept { return addresses_.empty(); }
  [[nodiscard]] bool has_next() const noexcept { return next_ < addresses_.size(); }
  /// When the present address has had its share of the time.
  [[nodiscard]] clock::time_point move_on_at() const noexcept { return move_on_at_; }

  /// Gives the present address its share of the time that is left.
  void restart_share(clock::time_point now, clock::time_point deadline) noexcept {
    const auto shares = static_cast<clock::rep>(addresses_.size() - next_ + 1);
    move_on_at_ = shares_time_ ? now + ((deadline - now) / shares) : never;
  }

  /// Makes the next `advance` try the address that has just connected once more.
  void repeat() noexcept {
    --next_;
    current_.clear();
  }

  /// The address that was tried last has failed.
  void mark_failed() {
    if (!current_.empty()) {
      std::erase(failed_, current_);
      failed_.push_back(std::exchange(current_, {}));
    }
  }

  void cancel() noexcept {
    socket_ = {};
    addresses_.clear();
    next_ = 0;
  }

 private:
  void put_failed_last() {
    current_.clear();
    std::erase_if(failed_,
                  [this](const raw_address& each) { return std::erase(addresses_, each) == 0; });
    addresses_.insert(addresses_.end(), failed_.begin(), failed_.end());
  }

  resolver resolver_;
  std::vector<raw_address> addresses_;
  std::size_t next_ = 0;
  raw_address current_;
  /// The one that failed longest ago is first.
  std::vector<raw_address> failed_;
  descriptor socket_;
  clock::time_point move_on_at_;
  bool shares_time_ = true;
  bool share_ran_out_ = false;
};

}  // namespace redlatch::detail::net
