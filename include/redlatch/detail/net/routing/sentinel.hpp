#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/routing/discovery_query.hpp>
#include <redlatch/detail/net/routing/replies.hpp>
#include <redlatch/detail/net/routing/router.hpp>
#include <redlatch/detail/net/server_links.hpp>

namespace redlatch::detail::net {

/// The master that a group of Sentinels names. It asks them before every reconnect, and listens to
/// the one that answered, because a replaced master goes on accepting writes for many seconds.
class sentinel final : public router {
 public:
  sentinel(connection_settings for_master, connection_settings for_sentinels,
           std::vector<endpoint> sentinels, std::string name)
      : for_master_{std::move(for_master)},
        for_sentinels_{std::move(for_sentinels)},
        sentinels_{std::move(sentinels)},
        name_{std::move(name)},
        master_{for_master_, {printable(name_), 0}},
        query_{for_sentinels_, {"SENTINEL", "get-master-addr-by-name", name_}},
        watcher_{for_sentinels_, sentinels_.front()} {
    watcher_.subscribe("+switch-master");
  }

  void submit(request& batch) override { master_.requests.submit({&batch}); }

  void prepare(poll_set& polls) override {
    const bool news = master_.requests.has_queued() && watcher_.link().has_unread_input(polls.now);
    watcher_.prepare(polls, wants_watcher());
    query_.prepare(polls);
    master_.prepare(polls, confirmed_, !news);
    if (wants_query()) {
      polls.wake_by(ask_at_);
    }
  }

  /// Hears the Sentinels first, so that no reply of a replaced master is believed.
  void advance(const poll_set& polls, progress& results) override {
    listen(polls, results);
    discover(polls, results);
    const bool was_up = master_.requests.link().up();
    if (master_.advance(polls, confirmed_, done_, results.notices)) {
      confirmed_ = false;
      if (!was_up) {
        // This Sentinel may be cut off from the others, and never learn better.
        put_first(sentinels_.back());
      }
    }
    report(done_, results);
  }

  void subscribe(const std::string& channel, int /*slot*/) override {
    master_.channels.subscribe(channel);
  }

  void unsubscribe(const std::string& channel) override { master_.channels.unsubscribe(channel); }

 private:
  static constexpr std::chrono::seconds heartbeat{1};

  [[nodiscard]] bool known() const noexcept { return master_.server().port != 0; }

  /// An idle client tries each Sentinel once, and then waits until it is used again.
  [[nodiscard]] bool wants_watcher() const noexcept {
    return known() && (master_.in_use() || watcher_failures_ < sentinels_.size());
  }

  [[nodiscard]] bool wants_query() const noexcept {
    const bool must_connect = (master_.requests.has_queued() && master_.requests.link().down()) ||
                              (master_.channels.wanted() && master_.channels.link().down());
    return !query_.running() && (recheck_ || (must_connect && !confirmed_));
  }

  void listen(const poll_set& polls, progress& results) {
    const link_change change = watcher_.advance(polls, wants_watcher(), news_);
    const endpoint& source = watcher_.link().server();
    for (const notice& each : news_) {
      if (each.type == notice_type::subscribed) {
        // A switch may have been announced while nobody listened.
        watcher_failures_ = 0;
        query_.stop();
        put_first(source);
        recheck_ = true;
      } else if (each.type == notice_type::message) {
        if (const auto address = parse_switch_master(each.text, name_)) {
          query_.stop();
          put_first(source);
          follow(*address, results);
        }
      }
    }
    if (went_down(change)) {
      const endpoint next = sentinels_[(index_of(source) + 1) % sentinels_.size()];
      watcher_.move_to(next, news_);
      if (watcher_failures_++ < sentinels_.size()) {
        watcher_backoff_.reset();
      }
      watcher_.link().pause_until(retry_time(polls.now, watcher_backoff_, for_sentinels_));
    }
    news_.clear();
    watcher_.ping_if_quiet_since(polls.now - heartbeat);
  }

  void discover(const poll_set& polls, progress& results) {
    // A user who is denied the announcements has to keep asking.
    if (!watcher_.wanted() && master_.in_use() && polls.now - asked_at_ > heartbeat) {
      recheck_ = true;
    }
    if (wants_query() && polls.now >= ask_at_) {
      recheck_ = false;
      asked_at_ = polls.now;
      query_.start(sentinels_);
      if (master_.requests.link().down()) {
        master_.requests.link().set_down_reason("timed out asking the Sentinels, first " +
                                                sentinels_.front().name() + ", for the master");
      }
    }
    const bool failed = query_.advance(polls, [&](const endpoint& source, const reply& answer) {
      return accept(source, answer, results);
    });
    if (failed) {
      ask_at_ = retry_time(polls.now, query_backoff_, for_sentinels_);
    }
    if (failed && !confirmed_ && master_.requests.link().down()) {
      const failure cause{query_.last_failure().code,
                          "no Sentinel gave the master's address: " + query_.last_failure().text};
      master_.requests.link().set_down_reason(cause.text);
      master_.requests.fail_queued(cause, done_);
      master_.report_outage(cause.text, results.notices);
    }
  }

  maybe_failure accept(const endpoint& source, const reply& answer, progress& results) {
    if (answer.type == reply_type::nil) {
      // A name that was right once is more likely being set up again than mistyped.
      return failure{known() ? errc::unavailable : errc::invalid_argument,
                     "knows no master named '" + printable(name_) +
                         "'; use a name that SENTINEL MASTERS lists"};
    }
    const auto address = parse_master_address(answer);
    if (!address) {
      return failure{errc::protocol, "sent a malformed master address"};
    }
    query_backoff_.reset();
    put_first(source);
    // If this one is behind the others, only its own announcement will put us right.
    if (watcher_.link().server() != source) {
      watcher_.move_to(source, news_);
      watcher_failures_ = 0;
    }
    follow(*address, results);
    return std::nullopt;
  }

  void follow(const endpoint& address, progress& results) {
    confirmed_ = true;
    if (address == master_.server()) {
      return;
    }
    server_link& link = master_.requests.link();
    const bool was_up = link.up();
    master_.requests.drop({errc::unavailable, "was replaced as master by " + address.name()},
                          done_);
    if (was_up) {
      master_.report_outage(link.last_failure().text, results.notices);
    }
    link.close();
    link.set_endpoint(address);
    master_.channels.move_to(address, results.notices);
  }

  [[nodiscard]] std::size_t index_of(const endpoint& server) const noexcept {
    std::size_t at = 0;
    while (at + 1 < sentinels_.size() && sentinels_[at] != server) {
      ++at;
    }
    return at;
  }

  void put_first(const endpoint& server) noexcept {
    for (std::size_t at = index_of(server); at > 0; --at) {
      std::swap(sentinels_[at], sentinels_[at - 1]);
    }
  }

  connection_settings for_master_;
  connection_settings for_sentinels_;
  std::vector<endpoint> sentinels_;
  std::string name_;
  /// Until the first answer it has the master's name for an address, and may not connect.
  server_links master_;
  discovery_query query_;
  subscriber watcher_;
  std::vector<job> done_;
  std::vector<notice> news_;
  /// A Sentinel has named the master since a link to it last went down.
  bool confirmed_ = false;
  bool recheck_ = false;
  clock::time_point ask_at_;
  clock::time_point asked_at_;
  backoff query_backoff_;
  backoff watcher_backoff_;
  std::size_t watcher_failures_ = 0;
};

}  // namespace redlatch::detail::net
