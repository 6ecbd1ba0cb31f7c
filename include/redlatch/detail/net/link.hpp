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

namespace redlatch::detail::net {

/// The shortest and the longest time between two attempts to connect.
inline constexpr std::chrono::milliseconds min_reconnect_pause{8};
inline constexpr std::chrono::milliseconds max_reconnect_pause{250};

/// When to try again after the given number of failures in a row.
inline clock::time_point retry_time(clock::time_point now, unsigned failures) noexcept {
  const clock::duration most = failures < 5 ? min_reconnect_pause * (1U << failures)  //
                                            : max_reconnect_pause;
  // The clock's low digits differ enough between clients to spread them out.
  const auto noise =
      static_cast<std::uint64_t>(now.time_since_epoch().count()) * 0x9e3779b97f4a7c15U;
  return now + most - clock::duration{static_cast<clock::rep>(noise >> 32U) % (most.count() / 2)};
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
class link {
 public:
  link(profile& settings, endpoint server) : settings_{&settings}, server_{std::move(server)} {}

  [[nodiscard]] const endpoint& server() const noexcept { return server_; }
  [[nodiscard]] const profile& settings() const noexcept { return *settings_; }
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
  [[nodiscard]] std::string delay() const {
    if (state_ == state::down) {
      return last_failure_.text.empty() ? server_.name() + ": timed out before connecting"
                                        : last_failure_.text;
    }
    return server_.name() + ": " + stage();
  }

  /// Whether input has arrived while nobody polled, such as the close of an idle connection. A busy
  /// link is never asked, so the hot path pays no system call.
  [[nodiscard]] bool has_old_news(clock::time_point now) const noexcept {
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
      const trouble found = stream_->read(polls, inbox_);
      return found ? drop(*found) : link_change::none;
    }
    if (state_ == state::down) {
      if (!wanted || polls.now < retry_at_) {
        return link_change::none;
      }
      state_ = state::dialing;
      started_at_ = polls.now;
    }
    trouble found = state_ == state::dialing ? dial(polls) : greet(polls);
    if (!found && state_ != state::up && polls.now >= deadline()) {
      found = failure{errc::unavailable, stage()};
    }
    if (found) {
      drop(*found);
      retry_at_ = retry_time(polls.now, failures_++);
      return link_change::failed;
    }
    return up() ? link_change::up : link_change::none;
  }

  /// Closes it for a reason. It may come back at once, unless it has only just been opened.
  link_change drop(const failure& why) {
    last_failure_ = {why.code, server_.name() + ": " + why.text};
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
  void aim_at(const endpoint& server) { server_ = server; }

  /// Gives `delay` a reason why the owner keeps it down.
  void excuse(std::string text) { last_failure_ = {errc::unavailable, std::move(text)}; }

 private:
  enum class state : std::uint8_t { down, dialing, greeting, up };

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

  trouble dial(const poll_set& polls) {
    descriptor socket;
    trouble found = dialer_.advance(server_, polls, deadline(), socket);
    if (socket) {
      stream_ = std::make_unique<stream>(
          std::move(socket), settings_->tls ? settings_->tls->start(server_.host) : nullptr);
      handshake_.start(*settings_, *stream_);
      state_ = state::greeting;
    }
    return found;
  }

  trouble greet(const poll_set& polls) {
    std::vector<reply> replies;
    trouble ended = stream_->read(polls, replies);
    for (const reply& each : replies) {
      if (handshake_.done()) {
        return failure{errc::protocol, "sent a reply to no command"};
      }
      if (trouble refused = handshake_.accept(*settings_, each, *stream_)) {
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
      failures_ = 0;
    }
    return ended;
  }

  profile* settings_;
  endpoint server_;
  state state_ = state::down;
  dialer dialer_;
  std::unique_ptr<stream> stream_;
  handshake handshake_;
  std::vector<reply> inbox_;
  failure last_failure_;
  std::uint64_t number_ = 0;
  unsigned failures_ = 0;
  clock::time_point started_at_;
  clock::time_point advanced_at_;
  clock::time_point retry_at_;
};

}  // namespace redlatch::detail::net
