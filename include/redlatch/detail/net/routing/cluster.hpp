#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/routing/replies.hpp>
#include <redlatch/detail/net/routing/router.hpp>
#include <redlatch/detail/net/routing/slot_map_query.hpp>
#include <redlatch/detail/net/server_links.hpp>

namespace redlatch::detail::net {

/// Routes by hash slot, follows redirects, and asks for the slot map when it seems out of date.
class cluster final : public router {
 public:
  cluster(connection_settings settings, const std::vector<endpoint>& seeds)
      : router{std::move(settings)}, unrouted_{settings_, seeds.front()}, map_{settings_, seeds} {
    unrouted_.requests.link().set_down_reason("timed out asking the Cluster, first " +
                                              seeds.front().name() + ", for its slot map");
  }

  void prepare_links(poll_set& polls) override {
    unrouted_.prepare(polls, false);
    map_.prepare(polls);
    for (member& each : members_) {
      each.prepare(polls);
      polls.wake_by(each.suspect_at());
    }
  }

  void advance_links(const poll_set& polls, std::vector<notice>& notices) override {
    for (member& each : members_) {
      advance_member(each, polls, notices);
    }
    refresh(polls, notices);
    unrouted_.requests.advance(polls, false, done_);
    members_.remove_if([&polls](const member& each) {
      return each.left && !each.in_use() && polls.now >= each.kept_until;
    });
  }

  void subscribe(const std::string& channel, int slot) override {
    unsubscribe(channel);
    place(channel, channels_[channel] = {slot, nullptr});
  }

  void unsubscribe(const std::string& channel) override {
    if (const auto found = channels_.find(channel); found != channels_.end()) {
      if (found->second.home) {
        found->second.home->channels.unsubscribe(channel);
      }
      channels_.erase(found);
    }
  }

  [[nodiscard]] bool sharded() const noexcept override { return true; }

  [[nodiscard]] std::vector<int> shards() const override {
    std::vector<int> slots;
    for (const member& each : members_) {
      if (const auto found = std::ranges::find(owners_, &each); found != owners_.end()) {
        slots.push_back(static_cast<int>(found - owners_.begin()));
      }
    }
    return slots;
  }

  [[nodiscard]] std::size_t shard_of(int slot) const override {
    const member* owner = owner_of(slot);
    return owner ? std::hash<std::string>{}(owner->server().host) + owner->server().port : 0;
  }

 private:
  static constexpr int max_redirects = 8;
  /// A node that takes so long to connect may have been removed.
  static constexpr std::chrono::milliseconds slow_connect{100};

  struct member : server_links {
    using server_links::server_links;

    [[nodiscard]] clock::time_point suspect_at() const noexcept {
      const clock::time_point since = requests.link().connecting_since();
      return since == never || since == suspected_attempt ? never : since + slow_connect;
    }

    /// Not in the latest map. It goes when its last request has ended.
    bool left = false;
    /// It has lost a slot since it was last idle.
    bool lost_slot = false;
    clock::time_point suspected_attempt = never;
    /// A new master is in no map until it has a slot, so a redirect keeps its connection this long.
    clock::time_point kept_until{};
  };

  struct placement {
    int slot = -1;
    member* home = nullptr;
  };

  member& member_at(const endpoint& server) {
    for (member& each : members_) {
      if (each.server() == server) {
        each.left = false;
        return each;
      }
    }
    return members_.emplace_back(settings_, server);
  }

  [[nodiscard]] member* owner_of(int slot) const noexcept {
    const auto index = static_cast<std::size_t>(slot);
    return index < owners_.size() ? owners_[index] : nullptr;
  }

  void set_owner(std::size_t slot, member* owner) {
    if (member* former = std::exchange(owners_[slot], owner); former && former != owner) {
      former->lost_slot = true;
    }
  }

  // If a release went straight to the slot's new master, it would overtake an acquire that has yet
  // to be redirected there. So it takes the same way as that acquire.
  server_links* with_acquire(int slot) {
    for (member& each : members_) {
      if (each.lost_slot && &each != owner_of(slot) && each.requests.may_leave_token(slot)) {
        return &each;
      }
    }
    return unrouted_.requests.may_leave_token(slot) ? &unrouted_ : nullptr;
  }

  /// The slot's master. Failing that any node, which will redirect or refuse if it has to.
  member* choose(int slot) {
    if (member* owner = owner_of(slot)) {
      return owner;
    }
    std::vector<member*> present;
    for (member& each : members_) {
      if (!each.left && each.requests.link().up()) {
        return &each;
      }
      if (!each.left) {
        present.push_back(&each);
      }
    }
    return present.empty() ? nullptr : present[map_.fetches() % present.size()];
  }

  void route(const job& work) override {
    const int slot = work.batch->slot;
    server_links* chosen = work.batch->removes_late_token ? with_acquire(slot) : nullptr;
    chosen = chosen ? chosen : choose(slot);
    if (!chosen && !map_.running()) {
      map_.request_fetch();
    }
    (chosen ? *chosen : unrouted_).submit(work);
  }

  void place(const std::string& channel, placement& where) {
    where.home = choose(where.slot);
    if (where.home) {
      where.home->channels.subscribe(channel);
    } else {
      map_.request_fetch();
    }
  }

  static void evict(const std::string& channel, placement& where, std::vector<notice>& notices) {
    if (member* home = std::exchange(where.home, nullptr)) {
      home->channels.unsubscribe(channel);
      notices.push_back({notice_type::unsubscribed, channel,
                         home->server().name() + ": does not serve the channel's slot"});
    }
  }

  void advance_member(member& shard, const poll_set& polls, std::vector<notice>& notices) {
    std::vector<job>& ended = member_done_;
    if (shard.advance(polls, true, ended, notices) || polls.now >= shard.suspect_at()) {
      shard.suspected_attempt = shard.requests.link().connecting_since();
      map_.request_fetch();
    }
    shard.lost_slot = shard.lost_slot && !shard.requests.idle();
    for (const job& work : ended) {
      if (!wait_for_map(work, polls.now) && !redirect_job(work, shard.server(), polls.now)) {
        done_.push_back(work);
      }
    }
    ended.clear();
    for (const std::string& channel : shard.channels.take_displaced()) {
      if (const auto found = channels_.find(channel); found != channels_.end()) {
        evict(channel, found->second, notices);
        map_.request_fetch();
      }
    }
  }

  /// Keeps a request whose node could not be reached, in case its slot has moved. Returns true if
  /// it kept the request.
  bool wait_for_map(const job& work, clock::time_point now) {
    const std::vector<reply>& replies = work.batch->replies;
    if (work.rerouted || replies.empty() || replies.front().type != reply_type::not_sent ||
        now >= work.batch->deadline) {
      return false;
    }
    unrouted_.requests.link().set_down_reason(replies.front().text);
    unrouted_.submit({.batch = work.batch, .redirects = work.redirects, .rerouted = true});
    map_.request_fetch();
    return true;
  }

  // A node that lacks the host name of another gives only its port. A wrong guess is redirected.
  [[nodiscard]] endpoint guess_target(std::uint16_t port, const endpoint& sender, int round) const {
    std::vector<endpoint> guesses;
    for (const member& each : members_) {
      if (each.server().port == port && each.server() != sender && !each.left) {
        guesses.push_back(each.server());
      }
    }
    return guesses.empty() ? endpoint{sender.host, port}
                           : guesses[static_cast<std::size_t>(round) % guesses.size()];
  }

  /// Returns whether the request is on its way again.
  bool redirect_job(const job& work, const endpoint& sender, clock::time_point now) {
    request& batch = *work.batch;
    const std::size_t count = batch.replies.size();
    std::size_t at = 0;
    for (; at < count && !is_redirect(batch.replies[at]); ++at) {
      if (!batch.replies[at].answered() || is_error(batch.replies[at], error_kind::not_ready)) {
        map_.request_fetch();
      }
    }
    // Only reads come before a follow-up. Anything else that has run must not run again.
    if (at == count || (at != 0 && !batch.follow_up)) {
      return false;
    }
    auto next = parse_redirect(batch.replies[at], sender);
    if (!next || !next->ask) {
      map_.request_fetch();
    }
    if (next && next->target.host.empty()) {
      next->target = guess_target(next->target.port, sender, work.redirects / 2);
    } else if (next && !next->ask) {
      set_owner(static_cast<std::size_t>(next->slot), &member_at(next->target));
    }
    const bool followed_up = count > batch.commands.size();
    if (next && !followed_up && work.redirects < max_redirects) {
      batch.followed_ask = batch.followed_ask || next->ask;
      member& target = member_at(next->target);
      target.kept_until = now + settings_.connect_timeout;
      target.submit({.batch = &batch,
                     .asking = next->ask,
                     .redirects = work.redirects + 1,
                     .rerouted = work.rerouted});
      return true;
    }
    const failure cause{errc::unavailable, sender.name() + ": gave up on the redirect " +
                                               printable(batch.replies[at].text)};
    batch.replies.resize(followed_up ? batch.commands.size() : 0);
    fill_replies(batch, count, followed_up ? reply_type::unknown : reply_type::not_sent, cause);
    return false;
  }

  void refresh(const poll_set& polls, std::vector<notice>& notices) {
    if (map_.due(polls.now)) {
      std::vector<endpoint> live;
      for (const member& each : members_) {
        if (each.requests.link().up()) {
          live.push_back(each.server());
        }
      }
      map_.start(live, polls.now);
    }
    const slot_map_query::result got = map_.advance(polls);
    if (!got.ranges.empty()) {
      adopt(got.ranges);
      reroute(notices);
    } else if (got.error && !owners_.empty()) {
      move_queued(unrouted_.requests);
    } else if (got.error) {
      unrouted_.requests.link().set_down_reason(got.error->text);
      unrouted_.requests.fail_queued(*got.error, done_);
      unrouted_.report_outage(got.error->text, notices);
    }
    if (got.error && std::ranges::any_of(channels_, [](auto& each) { return !each.second.home; })) {
      map_.request_fetch();
    }
  }

  void adopt(const std::vector<slot_range>& ranges) {
    settings_.cluster_ids = map_.node_ids();
    for (member& each : members_) {
      each.left = true;
    }
    std::vector<member*> owners(slot_count, nullptr);
    for (const slot_range& range : ranges) {
      std::fill(owners.begin() + range.first, owners.begin() + range.last + 1,
                &member_at(range.master));
    }
    owners_.resize(slot_count);
    for (std::size_t slot = 0; slot < owners.size(); ++slot) {
      set_owner(slot, owners[slot]);
    }
  }

  void move_queued(pipeline& requests) {
    for (const job& work : requests.take_queued()) {
      route({.batch = work.batch, .redirects = work.redirects, .rerouted = work.rerouted});
    }
  }

  /// Takes what waits for a former master, or for a map, to where it now belongs.
  void reroute(std::vector<notice>& notices) {
    move_queued(unrouted_.requests);
    for (member& each : members_) {
      if (each.left || each.lost_slot) {
        move_queued(each.requests);
      }
    }
    for (auto& [channel, where] : channels_) {
      const member* owner = owner_of(where.slot);
      if (!where.home || where.home->left || (owner && owner != where.home)) {
        evict(channel, where, notices);
        place(channel, where);
      }
    }
  }

  /// Never connects: requests wait here for a map.
  server_links unrouted_;
  slot_map_query map_;
  std::list<member> members_;
  /// By slot. Empty until the first map.
  std::vector<member*> owners_;
  std::map<std::string, placement> channels_;
  std::vector<job> member_done_;
};

}  // namespace redlatch::detail::net
