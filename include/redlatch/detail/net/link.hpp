#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/connector.hpp>
#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail::net {

/// When to try again after one more failure in a row.
inline clock::time_point retry_time(clock::time_point now, backoff& pauses,
                                    const connection_settings& settings) {
  return now +
         pauses.next(min_reconnect_pause, max_reconnect_pause, settings.deployment->random.draw());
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
  server_link(connection_settings& settings, endpoint server, bool check_eviction = false)
      : settings_{&settings}, connector_{settings, std::move(server), check_eviction} {}

  [[nodiscard]] const endpoint& server() const noexcept { return connector_.server(); }
  [[nodiscard]] const connection_settings& settings() const noexcept { return *settings_; }
  [[nodiscard]] bool up() const noexcept { return state_ == state::up; }
  [[nodiscard]] bool down() const noexcept { return state_ == state::down; }
  /// When the present attempt to connect began, or `never`.
  [[nodiscard]] clock::time_point connecting_since() const noexcept {
    return state_ == state::connecting ? started_at_ : never;
  }
  /// Differs for every connection that has the same settings.
  [[nodiscard]] std::uint64_t number() const noexcept { return number_; }
  /// When the last bytes arrived on an open connection.
  [[nodiscard]] clock::time_point heard_at() const noexcept { return heard_at_; }
  /// Why it last went down, with the address.
  [[nodiscard]] const failure& last_failure() const noexcept { return last_failure_; }
  /// Only while it is up.
  [[nodiscard]] stream& io() noexcept { return *stream_; }
  /// The replies that the last `advance` read. They precede any loss that it reported.
  [[nodiscard]] std::vector<reply>& inbox() noexcept { return inbox_; }
  /// Set when the open connection has to log in again. The owner does so, and resets it.
  [[nodiscard]] std::optional<credentials>& next_login() noexcept { return next_login_; }

  /// Why a request could not be sent in time, with the address.
  [[nodiscard]] std::string timeout_reason() const {
    if (down() && !last_failure_.text.empty()) {
      return last_failure_.text;
    }
    const char* waiting =
        up() ? "timed out before the request could be sent" : connector_.timeout_reason();
    return server().name() + ": " + (down() ? "timed out before connecting" : waiting);
  }

  /// Whether input has arrived while nobody polled, such as the close of an idle connection. A busy
  /// link is never asked, so the hot path pays no system call.
  [[nodiscard]] bool has_unread_input(clock::time_point now) const noexcept {
    return up() && now - advanced_at_ > std::chrono::milliseconds{100} && stream_->readable();
  }

  /// Never closes a descriptor, since another thread may be polling it.
  void prepare(poll_set& polls, bool wanted) {
    if (up()) {
      stream_->flush();
      stream_->watch(polls);
      if (const auto& login = connector_.login()) {
        login->watch_renewal(polls);
      }
    } else if (!down()) {
      connector_.prepare(polls);
    } else if (wanted || wanted_once_) {
      polls.wake_by(retry_at_);
    }
  }

  link_change advance(const poll_set& polls, bool wanted) {
    inbox_.clear();
    advanced_at_ = polls.now;
    if (up()) {
      renew_login(polls.now);
      const std::uint64_t before = stream_->received();
      const maybe_failure found = stream_->read(polls, inbox_);
      heard_at_ = stream_->received() != before ? polls.now : heard_at_;
      return found ? drop(*found) : link_change::none;
    }
    if (down()) {
      if (!(wanted || wanted_once_) || polls.now < retry_at_) {
        return link_change::none;
      }
      wanted_once_ = false;
      state_ = state::connecting;
      started_at_ = polls.now;
      connector_.start(polls.now);
    }
    if (const maybe_failure found = connector_.advance(polls, stream_)) {
      drop({is_rotation(*found, polls.now) ? errc::unavailable : found->code, found->text});
      retry_at_ = retry_time(polls.now, backoff_, *settings_);
      return link_change::failed;
    }
    if (!stream_) {
      return link_change::none;
    }
    state_ = state::up;
    number_ = ++settings_->links;
    backoff_.reset();
    refused_since_ = never;
    return link_change::up;
  }

  /// Closes it for a reason. It may come back at once, unless it has only just been opened.
  link_change drop(const failure& cause) {
    last_failure_ = {cause.code, server().name() + ": " + cause.text};
    connector_.mark_failed();
    close();
    retry_at_ = started_at_ + min_reconnect_pause;
    return link_change::lost;
  }

  /// If the link is down, it will make one attempt to connect even if no request waits for it.
  void connect_soon() noexcept { wanted_once_ = down(); }

  void pause_until(clock::time_point time) noexcept { retry_at_ = time; }

  /// Closes it, and lets it come back at once.
  void close() noexcept {
    state_ = state::down;
    stream_.reset();
    next_login_.reset();
    connector_.cancel();
    retry_at_ = {};
  }

  /// Takes the open connection away. `drop` must follow.
  std::unique_ptr<stream> take_stream() noexcept { return std::move(stream_); }

  /// Goes up with the connection that another link has made.
  void adopt(std::unique_ptr<stream> open) noexcept {
    stream_ = std::move(open);
    state_ = state::up;
  }

  /// The server has refused `next_login`. The connection keeps its earlier login.
  void on_login_refused(clock::time_point now) {
    if (auto& login = connector_.login()) {
      login->on_renewal_refused(now);
      settings_->deployment->notices.push_back(
          {notice_type::error, server().name(),
           "refused the renewed login; check what credentials gives"});
    }
  }

  /// Only while it is down. An earlier `connect_soon` does not apply to the new address.
  void set_endpoint(const endpoint& server) {
    connector_.set_endpoint(server);
    wanted_once_ = false;
  }

  /// Gives `timeout_reason` a reason why the owner keeps it down.
  void set_down_reason(std::string text) { last_failure_ = {errc::unavailable, std::move(text)}; }

 private:
  enum class state : std::uint8_t { down, connecting, up };

  void renew_login(clock::time_point now) {
    if (auto& login = connector_.login()) {
      if (auto renewed = login->renewal(now, settings_->deployment->notices)) {
        next_login_ = std::move(renewed);
      }
    }
  }

  // A server and its clients never change a password or certificate at the same instant. If that
  // gap ended every wait, no rotation would be safe. So for a short time it counts as an outage.
  bool is_rotation(const failure& cause, clock::time_point now) {
    const bool can_change = cause.code == errc::tls ||
                            (cause.code == errc::authentication && settings_->logins.fetched());
    if (!can_change || settings_->links == 0) {
      return false;
    }
    refused_since_ = std::min(refused_since_, now);
    return now - refused_since_ < settings_->connect_timeout;
  }

  connection_settings* settings_;
  state state_ = state::down;
  bool wanted_once_ = false;
  connector connector_;
  std::unique_ptr<stream> stream_;
  std::vector<reply> inbox_;
  std::optional<credentials> next_login_;
  failure last_failure_;
  std::uint64_t number_ = 0;
  backoff backoff_;
  clock::time_point started_at_;
  clock::time_point advanced_at_;
  clock::time_point heard_at_;
  clock::time_point retry_at_;
  clock::time_point refused_since_ = never;
};

}  // namespace redlatch::detail::net
