#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/dialer.hpp>
#include <redlatch/detail/net/handshake.hpp>
#include <redlatch/detail/net/settings.hpp>
#include <redlatch/detail/net/stream.hpp>

namespace redlatch::detail::net {

/// Makes connections to one server, within `connect_timeout` each. For every address in turn it
/// connects, gets the login and runs the handshake. Any failure moves on to the next address.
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
    dialer_.reset_shares(!attempt_.connected);
    attempt_ = {.deadline = now + settings_->connect_timeout};
    if (settings_->logins.fetched() && !login_) {
      login_.emplace(settings_->logins.of(server_.name()));
    }
  }

  void cancel() noexcept {
    close();
    dialer_.cancel();
  }

  /// Makes the next attempt prefer another address than the last one.
  void mark_failed() { dialer_.mark_failed(); }

  void prepare(poll_set& polls) {
    polls.busy = true;
    polls.wake_by(attempt_.deadline);
    if (!stream_) {
      dialer_.watch(polls);
      return;
    }
    stream_->flush();
    stream_->watch(polls);
    if (handshake_) {
      polls.wake_by(dialer_.move_on_at());
    } else if (polls.now < speak_at_) {
      polls.wake_by(speak_at_);
    } else if (login_) {
      login_->watch_fetch(polls);
      polls.wake_by(attempt_.has_waited_for_login ? never : login_wait_ends());
    } else {
      polls.wake_by(polls.now);
    }
  }

  /// Continues the attempt. It ends by setting `connected`, or with a failure.
  maybe_failure advance(const poll_set& polls, std::unique_ptr<stream>& connected) {
    maybe_failure found = stream_ ? talk(polls) : std::nullopt;
    if (found) {
      found = try_again(std::move(*found));
    } else if (handshake_ && handshake_->done()) {
      note_kind_of_server();
      report_warning();
      connected = std::move(stream_);
      attempt_.connected = true;
      cancel();
      return std::nullopt;
    }
    if (!found && !stream_) {
      found = dial(polls);
    }
    if (!found && polls.now >= attempt_.deadline) {
      found = failure{errc::unavailable, timeout_reason()};
    }
    return found && attempt_.first_refusal ? attempt_.first_refusal : found;
  }

  /// What the attempt is waiting for.
  [[nodiscard]] const char* timeout_reason() const noexcept {
    if (!stream_) {
      return dialer_.resolving() ? "timed out resolving the host name" : "timed out connecting";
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

  struct attempt {
    clock::time_point deadline{};
    clock::time_point needs_login_since = never;
    int hang_ups_after_ping = 0;
    bool ping_first = false;
    bool strict_proxy = false;
    bool login_was_refused = false;
    bool has_waited_for_login = false;
    bool connected = false;
    /// From an address that connected. It says more than "cannot connect" from a later one.
    maybe_failure first_refusal{};
  };

  [[nodiscard]] std::vector<notice>& notices() const { return settings_->deployment->notices; }

  /// After this, an earlier login that has not expired is better than a wait for the next.
  [[nodiscard]] clock::time_point login_wait_ends() const noexcept {
    const clock::duration wait = std::min(settings_->connect_timeout / 4, login_wait);
    return attempt_.login_was_refused ? never : deadline_after(attempt_.needs_login_since, wait);
  }

  void close() noexcept {
    handshake_.reset();
    stream_.reset();
  }

  maybe_failure dial(const poll_set& polls) {
    descriptor socket;
    maybe_failure found = dialer_.advance(server_, polls, attempt_.deadline, socket);
    if (!socket) {
      return found;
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
    stream_ = std::make_unique<stream>(std::move(socket), std::move(session));
    speak_at_ = attempt_.ping_first && may_be_tls_port() ? polls.now + hang_up_time : polls.now;
    return start_handshake(polls.now);
  }

  [[nodiscard]] bool may_be_tls_port() const noexcept {
    return !settings_->tls && !settings_->deployment->answered;
  }

  // Does nothing while the login is being fetched.
  maybe_failure start_handshake(clock::time_point now) {
    if (now < speak_at_) {
      return std::nullopt;
    }
    attempt_.needs_login_since = std::min(attempt_.needs_login_since, now);
    attempt_.has_waited_for_login = now >= login_wait_ends();
    auto got = login_ ? login_->for_new_connection(now, attempt_.has_waited_for_login, notices())
                      : fetched_login{settings_->logins.fixed()};
    if (!got || got->error) {
      return got ? got->error : std::nullopt;
    }
    handshake_.emplace(*settings_,
                       handshake::plan{std::move(got->login), attempt_.ping_first,
                                       attempt_.strict_proxy, check_eviction_},
                       *stream_);
    dialer_.restart_share(now, attempt_.deadline);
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
    if (!handshake_) {
      return start_handshake(polls.now);
    }
    const bool silent = !handshake_->done() && polls.now >= dialer_.move_on_at();
    return silent ? failure{errc::unavailable, timeout_reason()} : maybe_failure{};
  }

  // Sets the dialer up for the same address or the next. Returns a failure if there is none left.
  maybe_failure try_again(failure cause) {
    const bool same_address = handshake_ && adapt(*handshake_, cause);
    if (hung_up_ && handshake_ && may_be_tls_port()) {
      // A TLS port hangs up on plain text without a word.
      cause.text += "; if the server expects TLS, use rediss:// instead of redis://";
    }
    close();
    if (same_address) {
      dialer_.repeat();
      return std::nullopt;
    }
    maybe_failure& first = attempt_.first_refusal;
    if (!first || (first->transient() && !cause.transient())) {
      first = std::move(cause);
    }
    return dialer_.has_next() ? std::nullopt : first;
  }

  // Returns whether the failed handshake can be run in another way.
  bool adapt(const handshake& failed, const failure& cause) {
    if (cause.code == errc::authentication) {
      return login_ && !std::exchange(attempt_.login_was_refused, true);
    }
    if (!hung_up_ || attempt_.strict_proxy) {
      return false;
    }
    if (!std::exchange(attempt_.ping_first, true)) {
      attempt_.strict_proxy = settings_->strict_proxy;
      return true;
    }
    // Cut connections must not make us skip the checks, so a proxy has to show what it is.
    const bool may_be_proxy = settings_->role == server_role::single &&
                              !settings_->answered_handshake && failed.awaits_optional_reply();
    attempt_.strict_proxy = may_be_proxy && ++attempt_.hang_ups_after_ping == hang_ups_of_a_proxy;
    return may_be_proxy;
  }

  // Every attempt begins with the whole handshake, so a wrong guess lasts for one connection.
  void note_kind_of_server() {
    // Only a link that checks eviction sends every command of the handshake.
    settings_->answered_handshake =
        settings_->answered_handshake || (check_eviction_ && !attempt_.strict_proxy);
    settings_->strict_proxy =
        !settings_->answered_handshake && (settings_->strict_proxy || attempt_.strict_proxy);
  }

  void report_warning() {
    if (handshake_ && !handshake_->warning().empty() && handshake_->warning() != warning_) {
      warning_ = handshake_->warning();
      notices().push_back({notice_type::warning, server_.name(), warning_});
    }
  }

  connection_settings* settings_;
  endpoint server_;
  bool check_eviction_;
  std::optional<link_login> login_;
  /// The last one that was reported.
  std::string warning_;
  attempt attempt_;
  dialer dialer_;
  std::unique_ptr<stream> stream_;
  std::optional<handshake> handshake_;
  clock::time_point speak_at_;
  /// The last failure was the peer closing the connection.
  bool hung_up_ = false;
};

}  // namespace redlatch::detail::net
