#pragma once

#include <cerrno>
#include <cstddef>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/resolver.hpp>
#include <redlatch/detail/os/socket.hpp>

namespace redlatch::detail::net {

/// Gets a connected socket, by trying each address of a server in turn.
class dialer {
 public:
  /// Starts or continues an attempt, and sets `connected` when it succeeds. The caller enforces
  /// the deadline; here it is shared out, so that a silent address leaves time for the others.
  maybe_failure advance(const endpoint& server, const poll_set& polls, clock::time_point deadline,
                        descriptor& connected) {
    int number = 0;
    if (resolving()) {
      if (maybe_failure found = resolver_.resolve(server, addresses_); found || resolving()) {
        return found;
      }
    } else if (polls.ready(socket_.get()) != 0) {
      number = connect_result(socket_);
      if (number == 0) {
        connected = std::move(socket_);
        cancel();
        return std::nullopt;
      }
    } else if (polls.now >= move_on_at_) {
      number = ETIMEDOUT;
    } else {
      return std::nullopt;
    }
    while (next_ < addresses_.size()) {
      const auto left = static_cast<clock::rep>(addresses_.size() - next_);
      move_on_at_ = polls.now + (deadline - polls.now) / left;
      number = start_connect(addresses_[next_++], socket_);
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

  void cancel() noexcept {
    socket_ = {};
    addresses_.clear();
    next_ = 0;
  }

 private:
  resolver resolver_;
  std::vector<socket_address> addresses_;
  std::size_t next_ = 0;
  descriptor socket_;
  clock::time_point move_on_at_;
};

}  // namespace redlatch::detail::net
