#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/handshake.hpp>
#include <redlatch/detail/net/resolver.hpp>
#include <redlatch/detail/net/settings.hpp>
#include <redlatch/detail/net/stream.hpp>
#include <redlatch/detail/os/socket.hpp>

namespace redlatch::detail::net {

/// An attempt to connect to one address. It opens a socket, gets the login and runs the handshake.
/// It starts over if the handshake may work in another way. It has no deadline of its own.
class address_attempt {
 public:
  /// `server` must have its `address`. There is a `login` if that is one that is fetched.
  address_attempt(connection_settings& settings, endpoint server, std::optional<link_login> login,
                  bool check_eviction)
      : settings_{&settings},
        server_{std::move(server)},
        login_{std::move(login)},
        check_eviction_{check_eviction} {}

  [[nodiscard]] const raw_address& address() const noexcept { return server_.address; }
  [[nodiscard]] const std::optional<link_login>& login() const noexcept { return login_; }
  /// The address has accepted the connection.
  [[nodiscard]] bool is_connected() const noexcept { return stream_ != nullptr; }
  [[nodiscard]] bool has_begun_handshake() const noexcept { return handshake_.has_value(); }
  [[nodiscard]] bool has_succeeded() const noexcept { return handshake_ && handshake_->done(); }
  /// What the handshake found unsafe about the server's settings, or nothing.
  [[nodiscard]] std::string warning() const { return handshake_ ? handshake_->warning() : ""; }

  void prepare(poll_set& polls) {
    if (!stream_) {
      polls.watch(socket_.get(), POLLOUT);
      return;
    }
    stream_->flush();
    stream_->watch(polls);
    if (handshake_) {
      return;
    }
    if (polls.now < speak_at_) {
      polls.wake_by(speak_at_);
    } else if (login_) {
      login_->watch_fetch(polls);
      polls.wake_by(has_waited_for_login_ ? never : login_wait_ends());
    } else {
      polls.wake_by(polls.now);
    }
  }

  /// Starts or continues it, until it `has_succeeded` or gives a failure.
  maybe_failure advance(const poll_set& polls) {
    if (stream_) {
      const maybe_failure found = talk(polls);
      return found ? start_over_or_fail(*found) : std::nullopt;
    }
    if (!socket_) {
      return open_socket();
    }
    return polls.ready(socket_.get()) != 0 ? open_stream(polls.now) : std::nullopt;
  }

  /// Once it `has_succeeded`.
  std::unique_ptr<stream> finish() {
    // Every attempt begins with the whole handshake, so a wrong guess lasts for one connection.
    // Only a link that checks eviction sends every command of the handshake.
    settings_->answered_handshake =
        settings_->answered_handshake || (check_eviction_ && !strict_proxy_);
    settings_->strict_proxy =
        !settings_->answered_handshake && (settings_->strict_proxy || strict_proxy_);
    return std::move(stream_);
  }

  /// What it is waiting for.
  [[nodiscard]] const char* timeout_reason() const noexcept {
    if (!stream_) {
      return "timed out connecting";
    }
    if (stream_->securing()) {
      return "timed out in the TLS handshake; if the server does not speak TLS, use redis:// "
             "instead of rediss://";
    }
    return !handshake_ && login_ ? "timed out waiting for credentials or password_file"
                                 : "accepted the connection but timed out answering";
  }

 private:
  /// A balancer with no server hangs up within this time. A TLS port waits for our first bytes.
  static constexpr std::chrono::milliseconds hang_up_time{40};
  /// A renewal may be waiting for the connection, so a slow fetch of the login gets only this long.
  static constexpr std::chrono::milliseconds login_wait{20};

  /// How often in a row a server must answer `PING` and then hang up, to count as a strict proxy.
  static constexpr int hang_ups_of_a_proxy = 2;

  [[nodiscard]] std::vector<notice>& notices() const { return settings_->deployment->notices; }

  /// After this, an earlier login that has not expired is better than a wait for the next.
  [[nodiscard]] clock::time_point login_wait_ends() const noexcept {
    const clock::duration wait = std::min(settings_->connect_timeout / 4, login_wait);
    return login_was_refused_ ? never : deadline_after(needs_login_since_, wait);
  }

  [[nodiscard]] bool may_be_tls_port() const noexcept {
    return !settings_->tls && !settings_->deployment->answered;
  }

  maybe_failure open_socket() {
    const int number = start_connect(to_socket_address(server_.address), socket_);
    return number != 0 ? system_failure("cannot connect", number) : maybe_failure{};
  }

  maybe_failure open_stream(clock::time_point now) {
    if (const int number = connect_result(socket_); number != 0) {
      return system_failure("cannot connect", number);
    }
    std::unique_ptr<tls_session> session;
    if (auto& tls = settings_->tls) {
      if (const maybe_failure unusable = tls->reload_if_changed()) {
        notices().push_back({notice_type::error, server_.name(), unusable->text});
      }
      session = tls->start(server_.host);
      if (!session) {
        return openssl_has_ended();
      }
    }
    stream_ = std::make_unique<stream>(std::exchange(socket_, {}), std::move(session));
    speak_at_ = ping_first_ && may_be_tls_port() ? now + hang_up_time : now;
    return start_handshake(now);
  }

  // Does nothing while the login is being fetched.
  maybe_failure start_handshake(clock::time_point now) {
    if (now < speak_at_) {
      return std::nullopt;
    }
    needs_login_since_ = std::min(needs_login_since_, now);
    has_waited_for_login_ = now >= login_wait_ends();
    auto got = login_ ? login_->for_new_connection(now, has_waited_for_login_, notices())
                      : fetched_login{settings_->logins.fixed()};
    if (!got || got->error) {
      return got ? got->error : std::nullopt;
    }
    handshake_.emplace(
        *settings_,
        handshake::plan{std::move(got->login), ping_first_, strict_proxy_, check_eviction_},
        *stream_);
    return std::nullopt;
  }

  maybe_failure talk(const poll_set& polls) {
    std::vector<reply> replies;
    maybe_failure ended = stream_->read(polls, replies);
    hung_up_ = false;
    for (const reply& each : replies) {
      settings_->deployment->answered = true;
      if (!handshake_ || handshake_->done()) {
        // A full server says so without being asked.
        return each.type == reply_type::error
                   ? classify_error(each.text)
                   : failure{errc::protocol, "sent a reply to no command"};
      }
      if (maybe_failure refused = handshake_->accept(each)) {
        return refused;
      }
    }
    if (ended) {
      hung_up_ = ended->transient();
      return ended;
    }
    return handshake_ ? std::nullopt : start_handshake(polls.now);
  }

  maybe_failure start_over_or_fail(failure cause) {
    if (handshake_ && adapt(*handshake_, cause)) {
      handshake_.reset();
      stream_.reset();
      return open_socket();
    }
    if (hung_up_ && handshake_ && may_be_tls_port()) {
      // A TLS port hangs up on plain text without a word.
      cause.text += "; if the server expects TLS, use rediss:// instead of redis://";
    }
    return cause;
  }

  // Returns whether the failed handshake can be run in another way.
  bool adapt(const handshake& failed, const failure& cause) {
    if (cause.code == errc::authentication) {
      return login_ && !std::exchange(login_was_refused_, true);
    }
    if (!hung_up_ || strict_proxy_) {
      return false;
    }
    if (!std::exchange(ping_first_, true)) {
      strict_proxy_ = settings_->strict_proxy;
      return true;
    }
    // Cut connections must not make us skip the checks, so a proxy has to show what it is.
    const bool may_be_proxy = settings_->role == server_role::single &&
                              !settings_->answered_handshake && failed.awaits_optional_reply();
    strict_proxy_ = may_be_proxy && ++hang_ups_after_ping_ == hang_ups_of_a_proxy;
    return may_be_proxy;
  }

  connection_settings* settings_;
  endpoint server_;
  std::optional<link_login> login_;
  /// Until it has connected. Then the stream has it.
  descriptor socket_;
  std::unique_ptr<stream> stream_;
  std::optional<handshake> handshake_;
  clock::time_point speak_at_;
  clock::time_point needs_login_since_ = never;
  int hang_ups_after_ping_ = 0;
  bool check_eviction_;
  bool ping_first_ = false;
  bool strict_proxy_ = false;
  bool login_was_refused_ = false;
  bool has_waited_for_login_ = false;
  /// The last failure was the peer closing the connection.
  bool hung_up_ = false;
};

}  // namespace redlatch::detail::net
