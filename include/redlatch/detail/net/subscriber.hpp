#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/link.hpp>
#include <redlatch/detail/net/routing/replies.hpp>
#include <redlatch/detail/util/timeout.hpp>

namespace redlatch::detail::net {

/// The subscriptions of one link. It connects for the first and restores them all after a cut.
class subscriber {
 public:
  subscriber(connection_settings& settings, endpoint server) : link_{settings, std::move(server)} {}

  [[nodiscard]] server_link& link() noexcept { return link_; }
  [[nodiscard]] const server_link& link() const noexcept { return link_; }
  [[nodiscard]] bool wanted() const noexcept { return !channels_.empty(); }

  void subscribe(const std::string& channel) {
    subscription& state = channels_[channel];
    if (link_.up()) {
      ask_for(channel, state);
    }
  }

  void unsubscribe(const std::string& channel) {
    if (channels_.erase(channel) != 0 && link_.up()) {
      link_.io().write({sharded_ ? "SUNSUBSCRIBE" : "UNSUBSCRIBE", channel});
      awaited_.push_back({channel, 0});
    }
  }

  /// Channels whose slot this Cluster node does not serve. The caller has to move them.
  std::vector<std::string> take_displaced() noexcept { return std::move(displaced_); }

  void prepare(poll_set& polls, bool may_connect) {
    link_.prepare(polls, may_connect && wanted());
    if (wanted() && link_.settings().strict_proxy) {
      polls.wake_by(polls.now);
    }
    if (!awaited_.empty()) {
      if (deadline_ == never) {
        deadline_ = polls.now + link_.settings().io_timeout;
      }
      polls.busy = true;
      polls.wake_by(deadline_);
    }
  }

  link_change advance(const poll_set& polls, bool may_connect, std::vector<notice>& notices) {
    if (link_.settings().strict_proxy) {
      refuse_all(notices);
    }
    link_change change = link_.advance(polls, may_connect && wanted());
    for (reply& answer : link_.inbox()) {
      heard_at_ = polls.now;
      deadline_ = never;
      backoff_.reset();
      if (may_pass(answer)) {
        change = link_.drop({errc::unavailable, printable(answer.text)});
        link_.pause_until(polls.now + max_reconnect_pause);
        break;
      }
      accept(answer, notices);
    }
    if (link_.up() && polls.now >= deadline_) {
      change = link_.drop({errc::unavailable, "timed out waiting for a reply"});
    }
    // A login with no expiry can wait for the next connection. That one may have to start with an
    // earlier login too, so to reconnect for it could go on without end.
    if (const auto login = std::exchange(link_.next_login(), {}); login && login->expires_in) {
      // A subscribed connection takes no `AUTH`. This is no failure, so the caller is not told.
      link_.set_down_reason(link_.server().name() + ": reconnects with a renewed login");
      link_.close();
      cut_off(notices);
    } else if (change == link_change::lost) {
      if (!awaited_.empty() && heard_at_ == connected_at_) {
        // A proxy may hang up on every subscription.
        link_.pause_until(retry_time(polls.now, backoff_, link_.settings()));
      }
      cut_off(notices);
    } else if (change == link_change::up) {
      heard_at_ = connected_at_ = polls.now;
      sharded_ = link_.settings().role == server_role::cluster_node;
      for (auto& [channel, state] : channels_) {
        ask_for(channel, state);
      }
    } else if (link_.up() && wanted() && awaited_.empty() && polls.now - heard_at_ > quiet_time) {
      // If a balancer drops our traffic, only a command shows it. Unlike `PING`, a repeated
      // subscription needs no further ACL permission.
      subscription repeated;
      ask_for(channels_.begin()->first, repeated);
    }
    return change;
  }

  /// Takes the subscriptions to another server.
  void move_to(const endpoint& server, std::vector<notice>& notices) {
    link_.close();
    link_.set_endpoint(server);
    cut_off(notices);
  }

 private:
  static constexpr std::chrono::seconds quiet_time{1};

  struct subscription {
    /// Of the latest command for it. The replies to earlier ones say nothing about the present.
    std::uint64_t command_number = 0;
    bool active = false;
  };

  /// A command that awaits its reply. Its number is 0 if it subscribes to nothing.
  struct pending_command {
    std::string channel{};
    std::uint64_t command_number = 0;
    bool sharded = false;
  };

  /// Whether an error is about the server's state. A Cluster that is down is left to its router.
  static bool may_pass(const reply& answer) {
    return is_demotion(answer) || is_error(answer, error_kind::proxy_failure) ||
           is_error(answer, error_kind::no_login) ||
           (is_error(answer, error_kind::not_ready) && !has_code(answer.text, "CLUSTERDOWN"));
  }

  void refuse_all(std::vector<notice>& notices) {
    for (const auto& [channel, state] : std::exchange(channels_, {})) {
      notices.push_back({notice_type::unsubscribed, channel,
                         link_.server().name() + ": this proxy has no subscriptions"});
    }
    link_.close();
    cut_off(notices);
  }

  /// One command each, since a denied channel fails the whole command.
  void ask_for(const std::string& channel, subscription& state) {
    state.command_number = ++last_command_number_;
    link_.io().write({sharded_ ? "SSUBSCRIBE" : "SUBSCRIBE", channel});
    awaited_.push_back({channel, state.command_number, sharded_});
  }

  void accept(reply& answer, std::vector<notice>& notices) {
    std::vector<reply>& parts = answer.elements;
    if (parts.size() != 3) {
      match_reply(answer, notices);
      return;
    }
    const std::string& kind = parts[0].text;
    const std::string& channel = parts[1].text;
    const bool leaves = kind.ends_with("unsubscribe");
    if (kind.ends_with("message")) {
      if (channels_.contains(channel)) {
        notices.push_back({notice_type::message, channel, std::move(parts[2].text)});
      }
    } else if (!awaited_.empty() && awaited_.front().channel == channel &&
               leaves == (awaited_.front().command_number == 0)) {
      match_reply(answer, notices);
    } else if (kind == "sunsubscribe" && channels_.contains(channel)) {
      displaced_.push_back(channel);
    }
  }

  /// Takes the reply to the oldest command.
  void match_reply(const reply& answer, std::vector<notice>& notices) {
    if (awaited_.empty()) {
      return;
    }
    const pending_command asked = std::move(awaited_.front());
    awaited_.pop_front();
    const bool too_old = asked.sharded && is_error(answer, error_kind::unknown_command);
    sharded_ = sharded_ && !too_old;
    const auto found = channels_.find(asked.channel);
    if (asked.command_number == 0 || found == channels_.end() ||
        found->second.command_number != asked.command_number) {
      return;
    }
    if (answer.type != reply_type::error) {
      found->second.active = true;
      notices.push_back(
          {asked.sharded ? notice_type::ssubscribed : notice_type::subscribed, asked.channel, {}});
    } else if (too_old) {
      if (link_.up()) {
        ask_for(asked.channel, found->second);
      }
    } else if (asked.sharded && (is_redirect(answer) || is_error(answer, error_kind::not_ready) ||
                                 is_error(answer, error_kind::migrating))) {
      displaced_.push_back(asked.channel);
    } else {
      channels_.erase(found);
      notices.push_back({notice_type::unsubscribed, asked.channel,
                         link_.server().name() + ": " + printable(answer.text)});
    }
  }

  void cut_off(std::vector<notice>& notices) {
    awaited_.clear();
    deadline_ = never;
    for (auto& [channel, state] : channels_) {
      if (std::exchange(state.active, false)) {
        notices.push_back({notice_type::unsubscribed, channel, link_.last_failure().text});
      }
    }
  }

  server_link link_;
  std::map<std::string, subscription> channels_;
  std::list<pending_command> awaited_;
  std::vector<std::string> displaced_;
  std::uint64_t last_command_number_ = 0;
  bool sharded_ = false;
  clock::time_point deadline_ = never;
  clock::time_point heard_at_;
  clock::time_point connected_at_;
  backoff backoff_;
};

}  // namespace redlatch::detail::net
