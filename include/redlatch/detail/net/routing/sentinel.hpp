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
  sentinel(profile for_master, profile for_sentinels, std::vector<endpoint> sentinels,
           std::string name)
      : for_master_{std::move(for_master)},
        for_sentinels_{std::move(for_sentinels)},
        sentinels_{std::move(sentinels)},
        name_{std::move(name)},
        master_{for_master_, {printable(name_), 0}},
        survey_{for_sentinels_, {"SENTINEL", "get-master-addr-by-name", name_}},
        watcher_{for_sentinels_, sentinels_.front()} {
    watcher_.subscribe("+switch-master");
  }

  void submit(request& batch) override { master_.requests.submit({&batch}); }

  void prepare(poll_set& polls) override {
    const bool news = master_.requests.has_queued() && watcher_.line().has_old_news(polls.now);
    watcher_.prepare(polls, wants_watcher());
    survey_.prepare(polls);
    master_.prepare(polls, confirmed_, !news);
    if (wants_survey()) {
      polls.wake_by(ask_at_);
    }
  }

  /// Hears the Sentinels first, so that no reply of a replaced master is believed.
  void advance(const poll_set& polls, progress& results) override {
    listen(polls, results);
    discover(polls, results);
    const bool was_up = master_.requests.line().up();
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

  [[nodiscard]] bool wants_survey() const noexcept {
    const bool must_connect = (master_.requests.has_queued() && master_.requests.line().down()) ||
                              (master_.channels.wanted() && master_.channels.line().down());
    return !survey_.running() && (recheck_ || (must_connect && !confirmed_));
  }

  void listen(const poll_set& polls, progress& results) {
    const link_change change = watcher_.advance(polls, wants_watcher(), news_);
    const endpoint& source = watcher_.line().server();
    for (const notice& each : news_) {
      if (each.type == notice_type::subscribed) {
        // A switch may have been announced while nobody listened.
        watcher_failures_ = 0;
        survey_.stop();
        put_first(source);
        recheck_ = true;
      } else if (each.type == notice_type::message) {
        if (const auto address = parse_switch_master(each.text, name_)) {
          survey_.stop();
          put_first(source);
          follow(*address, results);
        }
      }
    }
    if (went_down(change)) {
      const endpoint next = sentinels_[(index_of(source) + 1) % sentinels_.size()];
      watcher_.move_to(next, news_);
      const auto rounds = static_cast<unsigned>(watcher_failures_++ / sentinels_.size());
      watcher_.line().pause_until(retry_time(polls.now, rounds));
    }
    news_.clear();
    watcher_.ping_if_quiet_since(polls.now - heartbeat);
  }

  void discover(const poll_set& polls, progress& results) {
    // A user who is denied the announcements has to keep asking.
    if (!watcher_.wanted() && master_.in_use() && polls.now - asked_at_ > heartbeat) {
      recheck_ = true;
    }
    if (wants_survey() && polls.now >= ask_at_) {
      recheck_ = false;
      asked_at_ = polls.now;
      survey_.start(sentinels_);
      if (master_.requests.line().down()) {
        master_.requests.line().excuse("timed out asking the Sentinels, first " +
                                       sentinels_.front().name() + ", for the master");
      }
    }
    const bool failed = survey_.advance(polls, [&](const endpoint& source, const reply& answer) {
      return accept(source, answer, results);
    });
    if (failed) {
      ask_at_ = retry_time(polls.now, survey_failures_++);
    }
    if (failed && !confirmed_ && master_.requests.line().down()) {
      const failure why{survey_.verdict().code,
                        "no Sentinel gave the master's address: " + survey_.verdict().text};
      master_.requests.line().excuse(why.text);
      master_.requests.fail_queued(why, done_);
      master_.report_outage(why.text, results.notices);
    }
  }

  trouble accept(const endpoint& source, const reply& answer, progress& results) {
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
    survey_failures_ = 0;
    put_first(source);
    // If this one is behind the others, only its own announcement will put us right.
    if (watcher_.line().server() != source) {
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
    link& line = master_.requests.line();
    const bool was_up = line.up();
    master_.requests.drop({errc::unavailable, "was replaced as master by " + address.name()},
                          done_);
    if (was_up) {
      master_.report_outage(line.last_failure().text, results.notices);
    }
    line.close();
    line.aim_at(address);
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

  profile for_master_;
  profile for_sentinels_;
  std::vector<endpoint> sentinels_;
  std::string name_;
  /// Until the first answer it has the master's name for an address, and may not connect.
  server_links master_;
  survey survey_;
  subscriber watcher_;
  std::vector<job> done_;
  std::vector<notice> news_;
  /// A Sentinel has named the master since a link to it last went down.
  bool confirmed_ = false;
  bool recheck_ = false;
  clock::time_point ask_at_;
  clock::time_point asked_at_;
  unsigned survey_failures_ = 0;
  std::size_t watcher_failures_ = 0;
};

}  // namespace redlatch::detail::net
