#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/login_fetchers.hpp>
#include <redlatch/detail/os/background_call.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail::net {

/// An empty login is for a server with no password, and gets no `AUTH`.
inline bool is_empty(const credentials& login) noexcept {
  return login.user.empty() && login.password.empty();
}

inline command auth_command(const credentials& login) {
  return login.user.empty() ? command{"AUTH", login.password}
                            : command{"AUTH", login.user, login.password};
}

/// The latest login for one server, which its links share. It is fetched on another thread.
struct server_login {
  std::string server;
  login_fetcher fetcher;
  std::unique_ptr<background_call<fetched_login>> call{};

  /// Counts the fetches that have ended. The next two describe the last of them.
  std::uint64_t fetches = 0;
  clock::time_point fetched_at{};
  maybe_failure error{};

  /// The number of the last fetch that succeeded, or 0. The next three describe that one.
  std::uint64_t last_success = 0;
  credentials login{};
  clock::time_point renew_at = never;
  clock::time_point expires_at{};

  /// Does nothing while a fetch is running.
  void fetch(clock::time_point now, std::vector<notice>& notices) {
    if (call) {
      return;
    }
    try {
      call = std::make_unique<background_call<fetched_login>>(
          "redlatch-login", [run = fetcher, name = server](const std::stop_token& stop) {
            fetched_login result = run(name, stop);
            result.ended_at = clock::now();
            return result;
          });
    } catch (const std::system_error& refused) {
      const std::string text = "cannot start to fetch the login: " + std::string{refused.what()};
      record({.error = failure{errc::unavailable, text}}, now, notices);
    }
  }

  /// Takes the result of a fetch that has ended.
  void collect(clock::time_point now, std::vector<notice>& notices) {
    if (call && call->done()) {
      record(std::exchange(call, nullptr)->take(), now, notices);
    }
  }

  void record(fetched_login result, clock::time_point now, std::vector<notice>& notices) {
    if (result.error && (!error || error->text != result.error->text)) {
      notices.push_back({notice_type::error, server, result.error->text});
    }
    ++fetches;
    fetched_at = std::min(now, result.ended_at);
    error = std::move(result.error);
    if (error) {
      return;
    }
    last_success = fetches;
    login = std::move(result.login);
    renew_at = expires_at = never;
    if (login.expires_in) {
      const auto life = std::clamp(*login.expires_in, std::chrono::milliseconds{100}, max_ttl);
      renew_at = fetched_at + life / 2;
      expires_at = fetched_at + life;
    }
  }

  /// How long to wait before another fetch, after one that failed or gave a refused login.
  [[nodiscard]] clock::duration retry_pause() const {
    using std::chrono::milliseconds;
    return std::clamp(login.expires_in.value_or(max_ttl) / 16, milliseconds{50},
                      milliseconds{5000});
  }
};

/// Where the logins of a group of servers come from: the URL, a file or the user's function.
class login_source {
 public:
  login_source() = default;
  explicit login_source(credentials fixed) : fixed_{std::move(fixed)} {}
  explicit login_source(login_fetcher fetcher) : fetcher_{std::move(fetcher)} {}

  /// Whether the login can change.
  [[nodiscard]] bool fetched() const noexcept { return static_cast<bool>(fetcher_); }
  [[nodiscard]] const credentials& fixed() const noexcept { return fixed_; }

  /// Only if it is `fetched`.
  std::shared_ptr<server_login> of(const std::string& server) {
    // One that is still fetching stays, because its destructor would wait for the fetch.
    std::erase_if(*servers_, [&server](const auto& each) {
      const auto& call = each.second->call;
      return each.first != server && each.second.use_count() == 1 && (!call || call->done());
    });
    std::shared_ptr<server_login>& found = (*servers_)[server];
    if (!found) {
      found = std::make_shared<server_login>(server_login{server, fetcher_});
    }
    return found;
  }

 private:
  using login_map = std::map<std::string, std::shared_ptr<server_login>>;

  credentials fixed_;
  login_fetcher fetcher_;
  std::shared_ptr<login_map> servers_ = std::make_shared<login_map>();
};

/// One link's use of a `server_login`: for its new connections, and for the one that is open.
class link_login {
 public:
  explicit link_login(std::shared_ptr<server_login> shared) : shared_{std::move(shared)} {}

  /// The login for a new connection, or nothing while it is being fetched. If the fetch fails, or
  /// if the caller `cannot_wait`, an earlier login serves until it expires.
  std::optional<fetched_login> for_new_connection(clock::time_point now, bool cannot_wait,
                                                  std::vector<notice>& notices) {
    shared_->collect(now, notices);
    if (!has_recent_fetch(now)) {
      shared_->fetch(now, notices);
    }
    const bool fetched = has_recent_fetch(now);
    if (now < shared_->expires_at && (fetched || cannot_wait)) {
      fetched_login earlier{take()};
      // Nothing else would ever replace a login that has no expiry.
      if (renew_at_ == never && (!fetched || shared_->error)) {
        renew_at_ = now;
      }
      return earlier;
    }
    if (!fetched) {
      return std::nullopt;
    }
    seen_ = shared_->fetches;
    return shared_->error ? fetched_login{.error = shared_->error} : fetched_login{take()};
  }

  /// The next login for the open connection, once the one that it has is half way to its expiry.
  std::optional<credentials> renewal(clock::time_point now, std::vector<notice>& notices) {
    if (now < renew_at_) {
      return std::nullopt;
    }
    shared_->collect(now, notices);
    if (shared_->last_success > in_use_) {
      // `seen_` stays, so that a link that has to reconnect for this login does not fetch again.
      in_use_ = shared_->last_success;
      renew_at_ = shared_->renew_at;
      return is_empty(shared_->login) ? std::nullopt : std::optional{shared_->login};
    }
    if (now >= next_fetch_at()) {
      shared_->fetch(now, notices);
    }
    return std::nullopt;
  }

  /// The server refused what `renewal` gave.
  void on_renewal_refused(clock::time_point now) { renew_at_ = now + shared_->retry_pause(); }

  /// While `for_new_connection` gives nothing.
  void watch_fetch(poll_set& polls) const {
    if (shared_->call) {
      polls.watch(shared_->call->descriptor(), POLLIN);
      polls.busy = true;
    } else {
      polls.wake_by(polls.now);
    }
  }

  /// While the connection is open.
  void watch_renewal(poll_set& polls) const {
    if (polls.now < renew_at_) {
      polls.wake_by(renew_at_);
    } else if (shared_->last_success > in_use_) {
      polls.wake_by(polls.now);
    } else if (shared_->call) {
      watch_fetch(polls);
    } else {
      polls.wake_by(next_fetch_at());
    }
  }

 private:
  /// A fetch that another link began, or that outlasted an attempt to connect, serves for so long.
  static constexpr std::chrono::seconds recent{1};

  [[nodiscard]] bool has_recent_fetch(clock::time_point now) const noexcept {
    return shared_->fetches > seen_ && now - shared_->fetched_at < recent;
  }

  [[nodiscard]] clock::time_point next_fetch_at() const {
    return shared_->error ? shared_->fetched_at + shared_->retry_pause() : clock::time_point{};
  }

  credentials take() {
    seen_ = shared_->fetches;
    in_use_ = shared_->last_success;
    renew_at_ = shared_->renew_at;
    return shared_->login;
  }

  std::shared_ptr<server_login> shared_;
  /// The number of the last fetch that served a new connection.
  std::uint64_t seen_ = 0;
  /// The number of the fetch whose login the open connection has.
  std::uint64_t in_use_ = 0;
  clock::time_point renew_at_ = never;
};

}  // namespace redlatch::detail::net
