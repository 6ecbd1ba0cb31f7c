#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/resp.hpp>
#include <redlatch/detail/net/socket.hpp>
#include <redlatch/detail/net/tls.hpp>

namespace redlatch::detail::net {

/// Commands out and replies in, over one connected socket, with or without TLS.
class stream {
 public:
  stream(descriptor socket, std::unique_ptr<tls_session> tls)
      : socket_{std::move(socket)}, tls_{std::move(tls)} {}

  void write(const command& words) { append_command(tls_ ? plain_output_ : output_, words); }

  /// Sends what the socket takes. Trouble waits for `read`: the peer's last words say more.
  void flush() {
    if (tls_ && !broken_) {
      broken_ = tls_->encrypt(plain_output_, output_);
    }
    if (output_.empty() || broken_) {
      return;
    }
    const ssize_t sent = ::send(socket_.get(), output_.data(), output_.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      output_.erase(0, static_cast<std::size_t>(sent));
    } else if (errno != EAGAIN && errno != EINTR) {
      broken_ = system_failure("lost the connection", errno);
    }
  }

  void watch(poll_set& polls) const {
    polls.watch(socket_.get(), output_.empty() ? short{POLLIN} : short{POLLIN | POLLOUT});
    polls.busy = polls.busy || !output_.empty();
    if (broken_) {
      polls.wake_by(polls.now);
    }
  }

  /// Appends the replies that have arrived, also when the stream then ends.
  trouble read(const poll_set& polls, std::vector<reply>& replies) {
    if ((polls.ready(socket_.get()) & ~POLLOUT) == 0 && !broken_) {
      return std::nullopt;
    }
    std::array<char, 16384> block;
    // Bounded, so that a peer that never stops cannot keep the caller from its deadlines.
    for (int round = 0; round < 256; ++round) {
      const ssize_t result = ::recv(socket_.get(), block.data(), block.size(), 0);
      if (result == 0) {
        return failure{errc::unavailable, "closed the connection"};
      }
      if (result < 0) {
        return errno == EAGAIN || errno == EINTR ? broken_
                                                 : system_failure("lost the connection", errno);
      }
      const auto size = static_cast<std::size_t>(result);
      if (trouble found = accept({block.data(), size}, replies)) {
        return found;
      }
      if (size < block.size()) {
        break;
      }
    }
    return broken_;
  }

  /// Whether `read` would find something. Costs a system call.
  [[nodiscard]] bool readable() const noexcept {
    pollfd probe{socket_.get(), POLLIN, 0};
    return ::poll(&probe, 1, 0) > 0;
  }

  [[nodiscard]] std::size_t unsent() const noexcept {
    return output_.size() + plain_output_.size();
  }
  [[nodiscard]] std::uint64_t received() const noexcept { return received_; }
  [[nodiscard]] bool securing() const noexcept { return tls_ && !tls_->established(); }

 private:
  trouble accept(std::string_view bytes, std::vector<reply>& replies) {
    const bool first = received_ == 0;
    received_ += bytes.size();
    if (!tls_) {
      constexpr char tls_alert = 21;
      if (first && bytes[0] == tls_alert) {
        return failure{errc::invalid_argument, "expects TLS; use rediss:// instead of redis://"};
      }
      return reader_.feed(bytes, replies);
    }
    plain_input_.clear();
    const trouble ended = tls_->decrypt(bytes, plain_input_);
    const trouble refused = reader_.feed(plain_input_, replies);
    return refused ? refused : ended;
  }

  descriptor socket_;
  std::unique_ptr<tls_session> tls_;
  reply_reader reader_;
  std::string output_;
  std::string plain_output_;
  std::string plain_input_;
  std::uint64_t received_ = 0;
  trouble broken_;
};

}  // namespace redlatch::detail::net
