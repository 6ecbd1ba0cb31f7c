#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/routing/discovery_query.hpp>
#include <redlatch/detail/net/routing/master_vote.hpp>
#include <redlatch/detail/net/routing/replies.hpp>
#include <redlatch/detail/net/routing/router.hpp>
#include <redlatch/detail/net/server_links.hpp>

namespace redlatch::detail::net {

/// The master that a group of Sentinels names. It asks them before every reconnect, and listens to
/// their announcements, because a replaced master goes on accepting writes for many seconds. Any
/// one Sentinel may be cut off from the others, so it asks and listens to all.
class sentinel final : public router {
 public:
  sentinel(connection_settings for_master, connection_settings for_sentinels,
           std::vector<endpoint> sentinels, std::string name)
      : router{std::move(for_master)},
        for_sentinels_{with_state(std::move(for_sentinels), settings_.deployment)},
        sentinels_{std::move(sentinels)},
        name_{std::move(name)},
        master_{settings_, {printable(name_), 0}},
        query_{for_sentinels_, {}} {}

  void route(const job& work) override { master_.submit(work); }

  void prepare_links(poll_set& polls) override {
    bool news = false;
    for (watcher& each : watchers_) {
      news = news || (master_.requests.has_queued() && each.link().has_unread_input(polls.now));
      each.prepare(polls, may_connect(each));
    }
    query_.prepare(polls);
    master_.prepare(polls, confirmed_, !news);
    if (wants_query()) {
      polls.wake_by(ask_at_);
    }
    polls.wake_by(decide_at());
    polls.wake_by(ask_majority_at_);
  }

  /// Hears the Sentinels first, so that no reply of a replaced master is believed.
  void advance_links(const poll_set& polls, std::vector<notice>& notices) override {
    for (watcher& each : watchers_) {
      listen(each, polls, notices);
    }
    discover(polls, notices);
    const bool was_up = master_.requests.link().up();
    if (master_.advance(polls, confirmed_, done_, notices)) {
      confirmed_ = false;
      master_failed_ = !was_up;
    }
  }

  void subscribe(const std::string& channel, int /*slot*/) override {
    master_.channels.subscribe(channel);
  }

  void unsubscribe(const std::string& channel) override { master_.channels.unsubscribe(channel); }

 private:
  /// How often a client asks if it hears no announcements, and tries a Sentinel that is down.
  static constexpr std::chrono::seconds retry_interval{1};
  /// How long the first answer waits for the others, once half of them are in.
  static constexpr std::chrono::milliseconds straggler_time{200};

  struct watcher : subscriber {
    using subscriber::subscriber;
    bool listening = false;
    bool failed = false;
  };

  [[nodiscard]] bool known() const noexcept { return master_.server().port != 0; }

  /// An idle client tries each Sentinel once, and then waits until it is used again.
  [[nodiscard]] bool may_connect(const watcher& which) const noexcept {
    return master_.in_use() || !which.failed;
  }

  [[nodiscard]] bool wants_query() const noexcept {
    const bool must_connect = (master_.requests.has_queued() && master_.requests.link().down()) ||
                              (master_.channels.wanted() && master_.channels.link().down());
    return !query_.running() && (recheck_ || (must_connect && !confirmed_));
  }

  void listen(watcher& source, const poll_set& polls, std::vector<notice>& notices) {
    std::vector<notice> news;
    if (went_down(source.advance(polls, may_connect(source), news)) && !source.listening) {
      source.failed = true;
      source.link().pause_until(polls.now + retry_interval);
    }
    for (const notice& each : news) {
      if (each.type != notice_type::message) {
        // A switch may be announced while nobody listens.
        source.listening = each.type == notice_type::subscribed;
        source.failed = false;
        recheck_ = true;
      } else if (const auto announced = parse_switch_master(each.text, name_)) {
        on_announcement(source.link().server(), *announced, notices);
      }
    }
  }

  // An announcement has no epoch, and a later failover may have undone it. So the client leaves its
  // master at once, but connects to the new one only after a query.
  void on_announcement(const endpoint& source, const endpoint& announced,
                       std::vector<notice>& notices) {
    stop_query();  // Its answers may be older than this announcement.
    recheck_ = true;
    if (announced != master_.server() || !announcers_.empty()) {
      std::erase(announcers_, source);
      announcers_.push_back(source);
    }
    if (announced != master_.server()) {
      confirmed_ = master_failed_ = false;
      move_to(announced, notices);
    }
  }

  void discover(const poll_set& polls, std::vector<notice>& notices) {
    if (master_.in_use() && polls.now - asked_at_ > retry_interval &&
        std::ranges::none_of(watchers_, &watcher::listening)) {
      recheck_ = true;
    }
    if (polls.now >= ask_majority_at_) {
      recheck_ = true;
      plan_to_ask_majority(polls.now);
    }
    if (wants_query() && polls.now >= ask_at_) {
      recheck_ = false;
      start_query(polls.now);
    }
    for (const discovery_query::answer& each : query_.advance(polls)) {
      if (const maybe_failure found = add_vote(each, polls.now)) {
        query_.reject(each.source, *found);
      }
    }
    if (!votes_.empty() && (query_.pending() == 0 || polls.now >= decide_at())) {
      decide(polls.now, notices);
    } else if (query_.running() && query_.pending() == 0) {
      const failure& cause = query_.last_failure();
      give_up({cause.code, "no Sentinel gave the master's address: " + cause.text}, polls.now,
              notices);
    }
  }

  void start_query(clock::time_point now) {
    asked_at_ = now;
    votes_.clear();
    query_.start(sentinels_,
                 {{"SENTINEL", "master", name_}, {"SENTINEL", "get-master-addr-by-name", name_}});
    if (master_.requests.link().down()) {
      master_.requests.link().set_down_reason("timed out asking the Sentinels, first " +
                                              sentinels_.front().name() + ", for the master");
    }
  }

  void stop_query() {
    query_.stop();
    votes_.clear();
  }

  maybe_failure add_vote(const discovery_query::answer& said, clock::time_point now) {
    if (said.replies.back().type == reply_type::nil) {
      // A name that was right once is more likely being set up again than mistyped.
      return failure{
          known() || settings_.wait_for_server ? errc::unavailable : errc::invalid_argument,
          "knows no master named '" + printable(name_) +
              "'; use a name that SENTINEL MASTERS lists"};
    }
    const auto address = parse_master_address(said.replies.back());
    if (!address) {
      return failure{errc::protocol, "sent a malformed master address"};
    }
    first_vote_at_ = votes_.empty() ? now : first_vote_at_;
    const auto listed = std::ranges::find(sentinels_, endpoint{said.source.host, said.source.port});
    votes_.push_back({said.source, *address,
                      parse_integer(field_of(said.replies.front(), "config-epoch")),
                      static_cast<std::size_t>(listed - sentinels_.begin())});
    return std::nullopt;
  }

  [[nodiscard]] master_vote best() const {
    return best_vote(votes_, master_.server(), master_failed_);
  }

  [[nodiscard]] bool has_answered(const endpoint& source) const {
    return std::ranges::any_of(
        votes_, [&](const master_vote& each) { return each.source.address == source.address; });
  }

  [[nodiscard]] std::size_t group_size() const {
    return std::max(count_servers(query_.asked()), sentinels_.size());
  }

  [[nodiscard]] bool majority_answered() const {
    return 2 * count_voters(votes_, [](const master_vote&) { return true; }) > group_size();
  }

  [[nodiscard]] bool half_answered_or_announced() const {
    std::vector<endpoint> sources = announcers_;
    std::erase_if(sources, [this](const endpoint& each) { return has_answered(each); });
    for (const master_vote& each : votes_) {
      sources.push_back(each.source);
    }
    return 2 * count_servers(sources) >= group_size();
  }

  // A minority may have missed a failover. If a majority is behind, it has been set up anew.
  [[nodiscard]] bool is_believed(const master_vote& vote) const {
    return majority_answered() || vote.epoch.value_or(0) >= least_epoch_;
  }

  // A Sentinel's answer is at least as new as its announcement, and it has an epoch.
  [[nodiscard]] bool announcers_have_answered() const {
    return all_have_epochs(votes_) &&
           std::ranges::all_of(announcers_,
                               [this](const endpoint& each) { return has_answered(each); });
  }

  // Either the Sentinels that have answered missed that failover, or a later one has undone it.
  [[nodiscard]] bool announcement_in_doubt() const {
    return !announcers_.empty() && !majority_answered() &&
           (!is_believed(best()) ||
            (best().master != master_.server() && !announcers_have_answered()));
  }

  // A minority waits longer for the rest, but not so long that the request has no time left. If its
  // answers allow no connection, only those of the rest can help.
  [[nodiscard]] clock::time_point decide_at() const {
    if (votes_.empty() || announcement_in_doubt()) {
      return never;
    }
    const auto longest = std::min(settings_.connect_timeout, settings_.io_timeout) / 3;
    return first_vote_at_ +
           (half_answered_or_announced() ? std::min(straggler_time, longest) : longest);
  }

  void decide(clock::time_point now, std::vector<notice>& notices) {
    const master_vote vote = best();
    if (announcement_in_doubt()) {
      give_up({errc::unavailable, master_.server().name() +
                                      " was announced as master, but only a minority of the "
                                      "Sentinels answers, and it names " +
                                      vote.master.name() +
                                      (is_believed(vote) ? "" : " with an old epoch")},
              now, notices);
      return;
    }
    const bool majority = majority_answered();
    const bool believed = is_believed(vote);
    stop_query();
    query_backoff_.reset();
    watch(query_.asked());
    if (majority) {
      ask_majority_at_ = never;
      majority_backoff_.reset();
    } else if (ask_majority_at_ == never) {
      plan_to_ask_majority(now);
    }
    least_epoch_ = believed ? vote.epoch.value_or(0) : least_epoch_;
    follow(believed ? vote.master : master_.server(), notices);
  }

  void plan_to_ask_majority(clock::time_point now) {
    ask_majority_at_ = now + majority_backoff_.next(straggler_time, std::chrono::minutes{1},
                                                    settings_.deployment->random.draw());
  }

  void give_up(const failure& cause, clock::time_point now, std::vector<notice>& notices) {
    stop_query();
    ask_at_ = retry_time(now, query_backoff_, for_sentinels_);
    if (known() && ask_majority_at_ == never) {
      plan_to_ask_majority(now);
    }
    if (!confirmed_ && master_.requests.link().down()) {
      master_.requests.link().set_down_reason(cause.text);
      master_.requests.fail_queued(cause, done_);
      master_.report_outage(cause.text, notices);
    }
  }

  void watch(std::vector<endpoint> servers) {
    watchers_.remove_if([&servers](const watcher& each) {
      return std::erase(servers, each.link().server()) == 0 && !each.listening;
    });
    for (const endpoint& each : servers) {
      watchers_.emplace_back(for_sentinels_, each).subscribe("+switch-master");
    }
  }

  void follow(const endpoint& address, std::vector<notice>& notices) {
    confirmed_ = true;
    master_failed_ = false;
    announcers_.clear();
    if (address != master_.server()) {
      move_to(address, notices);
    }
    // If the answer were kept until a request needs a connection, a failover could come in between.
    master_.requests.link().connect_soon();
  }

  void move_to(const endpoint& address, std::vector<notice>& notices) {
    server_link& link = master_.requests.link();
    const bool was_up = link.up();
    master_.requests.drop({errc::unavailable, "was replaced as master by " + address.name()},
                          done_);
    if (was_up) {
      master_.report_outage(link.last_failure().text, notices);
    }
    link.close();
    link.set_endpoint(address);
    master_.channels.move_to(address, notices);
  }

  connection_settings for_sentinels_;
  std::vector<endpoint> sentinels_;
  std::string name_;
  /// Until the first answer it has the master's name for an address, and may not connect.
  server_links master_;
  std::list<watcher> watchers_;
  /// The Sentinels have named the master since a link last went down, or a switch was announced.
  bool confirmed_ = false;
  /// The last attempt to connect to the master failed.
  bool master_failed_ = false;
  bool recheck_ = false;
  /// A minority needs this epoch to move the client to another master.
  std::int64_t least_epoch_ = 0;
  /// The Sentinels that have announced a switch since the last query was decided.
  std::vector<endpoint> announcers_;

  discovery_query query_;
  std::vector<master_vote> votes_;
  clock::time_point first_vote_at_;
  clock::time_point ask_at_;
  clock::time_point asked_at_;
  backoff query_backoff_;
  /// When to ask again, because no majority answered.
  clock::time_point ask_majority_at_ = never;
  backoff majority_backoff_;
};

}  // namespace redlatch::detail::net
