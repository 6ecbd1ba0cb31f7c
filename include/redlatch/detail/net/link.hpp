#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/dialer.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/handshake.hpp>
#include <redlatch/detail/net/stream.hpp>
#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail::net {

/// The shortest and the longest time between two attempts to connect.
inline constexpr std::chrono::milliseconds min_reconnect_pause{8};
inline constexpr std::chrono::milliseconds max_reconnect_pause{250};

/// When to try again after one more failure in a row.
inline clock::time_point retry_time(clock::time_point now, backoff& pauses,
                                    const connection_settings& settings) {
  return now + pauses.next(min_reconnect_pause, max_reconnect_pause, settings.random->draw());
}

/// What an `advance` did to a link.
enum class link_change : std::uint8_t {
  none,
  up,      ///< The handshake has ended.
  lost,    ///< It was up.
  failed,  ///< An attempt to connect has ended without a link.
};

inline bool went_down(link_change change) noexcept {
  return change == link_change::lost || change == link_change::failed;
}

/// A connection to one server that comes back on demand. It is up only after its handshake.
class server_link {
 public:
  server_link(connection_settings& settings, endpoint server)
      : settings_{&settings}, server_{std::move(server)} {}

  [[nodiscard]] const endpoint& server() const noexcept { return server_; }
  [[nodiscard]] const connection_settings& settings() const noexcept { return *settings_; }
  [[nodiscard]] bool up() const noexcept { return state_ == state::up; }
  [[nodiscard]] bool down() const noexcept { return state_ == state::down; }
  /// Differs for every connection of a profile.
  [[nodiscard]] std::uint64_t number() const noexcept { return number_; }
  /// Why it last went down, with the address.
  [[nodiscard]] const failure& last_failure() const noexcept { return last_failure_; }
  /// Only while it is up.
  [[nodiscard]] stream& io() noexcept { return *stream_; }
  /// The replies that the last `advance` read. They precede any loss that it reported.
  [[nodiscard]] std::vector<reply>& inbox() noexcept { return inbox_; }

  /// What it waits for while it is not up, with the address.
  [[nodiscard]] std::string timeout_reason() const {
    if (state_ == state::down) {
      return last_failure_.text.empty() ? server_.name() + ": timed out before connecting"
                                        : last_failure_.text;
    }
    return server_.name() + ": " + stage();
  }

  /// Whether input has arrived while nobody polled, such as the close of an idle connection. A busy
  /// link is never asked, so the hot path pays no system call.
  [[nodiscard]] bool has_unread_input(clock::time_point now) const noexcept {
    return up() && now - advanced_at_ > std::chrono::milliseconds{100} && stream_->readable();
  }

  /// Never closes a descriptor, since another thread may be polling it.
  void prepare(poll_set& polls, bool wanted) {
    if (state_ == state::down) {
      if (wanted) {
        polls.wake_by(retry_at_);
      }
      return;
    }
    if (state_ == state::dialing) {
      dialer_.watch(polls);
    } else {
      stream_->flush();
      stream_->watch(polls);
    }
    if (state_ != state::up) {
      polls.busy = true;
      polls.wake_by(deadline());
    }
  }

  link_change advance(const poll_set& polls, bool wanted) {
    inbox_.clear();
    advanced_at_ = polls.now;
    if (state_ == state::up) {
      const maybe_failure found = stream_->read(polls, inbox_);
      return found ? drop(*found) : link_change::none;
    }
    if (state_ == state::down) {
      if (!wanted || polls.now < retry_at_) {
        return link_change::none;
      }
      state_ = state::dialing;
      started_at_ = polls.now;
    }
    maybe_failure found = state_ == state::dialing ? dial(polls) : run_handshake(polls);
    if (!found && state_ != state::up && polls.now >= deadline()) {
      found = failure{errc::unavailable, stage()};
    }
    if (found) {
      drop(*found);
      retry_at_ = retry_time(polls.now, backoff_, *settings_);
      return link_change::failed;
    }
    return up() ? link_change::up : link_change::none;
  }

  /// Closes it for a reason. It may come back at once, unless it has only just been opened.
  link_change drop(const failure& cause) {
    last_failure_ = {cause.code, server_.name() + ": " + cause.text};
    close();
    retry_at_ = started_at_ + min_reconnect_pause;
    return link_change::lost;
  }

  void pause_until(clock::time_point time) noexcept { retry_at_ = time; }

  /// Closes it, and lets it come back at once.
  void close() noexcept {
    state_ = state::down;
    stream_.reset();
    dialer_.cancel();
    retry_at_ = {};
  }

  /// Only while it is down.
  void set_endpoint(const endpoint& server) { server_ = server; }

  /// Gives `timeout_reason` a reason why the owner keeps it down.
  void set_down_reason(std::string text) { last_failure_ = {errc::unavailable, std::move(text)}; }

 private:
  enum class state : std::uint8_t { down, dialing, handshaking, up };

  [[nodiscard]] clock::time_point deadline() const noexcept {
    return started_at_ + settings_->connect_timeout;
  }

  [[nodiscard]] const char* stage() const noexcept {
    if (state_ == state::dialing) {
      return dialer_.resolving() ? "timed out resolving the host name" : "timed out connecting";
    }
    if (state_ == state::up) {
      return "timed out before the request could be sent";
    }
    return stream_->securing() ? "timed out in the TLS handshake; if the server does not speak "
                                 "TLS, use redis:// instead of rediss://"
                               : "accepted the connection but timed out answering";
  }

  maybe_failure dial(const poll_set& polls) {
    descriptor socket;
    maybe_failure found = dialer_.advance(server_, polls, deadline(), socket);
    if (socket) {
      stream_ = std::make_unique<stream>(
          std::move(socket), settings_->tls ? settings_->tls->start(server_.host) : nullptr);
      handshake_.start(*settings_, *stream_);
      state_ = state::handshaking;
    }
    return found;
  }

  maybe_failure run_handshake(const poll_set& polls) {
    std::vector<reply> replies;
    maybe_failure ended = stream_->read(polls, replies);
    for (const reply& each : replies) {
      if (handshake_.done()) {
        return failure{errc::protocol, "sent a reply to no command"};
      }
      if (maybe_failure refused = handshake_.accept(*settings_, each, *stream_)) {
        return refused;
      }
    }
    if (ended && !settings_->tls && stream_->received() == 0 && settings_->links == 0) {
      // A TLS port hangs up on plain text without a word, but so does a proxy with no server.
      ended->text += "; if the server expects TLS, use rediss:// instead of redis://";
    }
    if (!ended && handshake_.done()) {
      state_ = state::up;
      number_ = ++settings_->links;
      backoff_.reset();
    }
    return ended;
  }

  connection_settings* settings_;
  endpoint server_;
  state state_ = state::down;
  dialer dialer_;
  std::unique_ptr<stream> stream_;
  handshake handshake_;
  std::vector<reply> inbox_;
  failure last_failure_;
  std::uint64_t number_ = 0;
  backoff backoff_;
  clock::time_point started_at_;
  clock::time_point advanced_at_;
  clock::time_point retry_at_;
};

}  // namespace redlatch::detail::net
