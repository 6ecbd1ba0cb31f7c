#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/resp.hpp>
#include <redlatch/detail/net/tls.hpp>
#include <redlatch/detail/os/socket.hpp>

namespace redlatch::detail::net {

/// Commands out and replies in, over one connected socket, with or without TLS.
class stream {
 public:
  stream(descriptor socket, std::unique_ptr<tls_session> tls)
      : socket_{std::move(socket)}, tls_{std::move(tls)} {}

  void write(const command& words) { append_command(tls_ ? plain_output_ : output_, words); }

  /// Sends what the socket takes. `read` reports a failure, since the server's last reply may give
  /// its cause.
  void flush() {
    if (tls_ && !broken_) {
      broken_ = tls_->encrypt(plain_output_, output_);
    }
    if (output_.empty() || broken_) {
      return;
    }
    const transfer sent = send_some(socket_, output_);
    output_.erase(0, sent.size);
    if (sent.error != 0) {
      broken_ = system_failure("lost the connection", sent.error);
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
  maybe_failure read(const poll_set& polls, std::vector<reply>& replies) {
    if ((polls.ready(socket_.get()) & ~POLLOUT) == 0 && !broken_) {
      return std::nullopt;
    }
    std::array<char, 16384> block;
    // Bounded, so that a peer that never stops cannot keep the caller from its deadlines.
    for (int round = 0; round < 256; ++round) {
      const transfer got = receive_some(socket_, block);
      if (got.closed) {
        return failure{errc::unavailable, "closed the connection"};
      }
      if (got.error != 0) {
        return system_failure("lost the connection", got.error);
      }
      if (got.size == 0) {
        break;
      }
      if (maybe_failure found = accept({block.data(), got.size}, replies)) {
        return found;
      }
      if (got.size < block.size()) {
        break;
      }
    }
    return broken_;
  }

  /// Whether `read` would find something. Costs a system call.
  [[nodiscard]] bool readable() const noexcept { return is_readable(socket_); }

  [[nodiscard]] std::size_t unsent() const noexcept {
    return output_.size() + plain_output_.size();
  }
  [[nodiscard]] std::uint64_t received() const noexcept { return received_; }
  [[nodiscard]] bool securing() const noexcept { return tls_ && !tls_->established(); }

 private:
  maybe_failure accept(std::string_view bytes, std::vector<reply>& replies) {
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
    const maybe_failure ended = tls_->decrypt(bytes, plain_input_);
    const maybe_failure refused = reader_.feed(plain_input_, replies);
    return refused ? refused : ended;
  }

  descriptor socket_;
  std::unique_ptr<tls_session> tls_;
  reply_reader reader_;
  std::string output_;
  std::string plain_output_;
  std::string plain_input_;
  std::uint64_t received_ = 0;
  maybe_failure broken_;
};

}  // namespace redlatch::detail::net
