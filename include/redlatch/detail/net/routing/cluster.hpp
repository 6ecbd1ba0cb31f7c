#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/routing/discovery_query.hpp>
#include <redlatch/detail/net/routing/replies.hpp>
#include <redlatch/detail/net/routing/router.hpp>
#include <redlatch/detail/net/server_links.hpp>

namespace redlatch::detail::net {

/// Routes by hash slot, follows redirects, and asks for the slot map when it seems out of date.
class cluster final : public router {
 public:
  cluster(connection_settings settings, std::vector<endpoint> seeds)
      : settings_{std::move(settings)},
        seeds_{std::move(seeds)},
        unrouted_{settings_, seeds_.front()},
        query_{settings_, {"CLUSTER", "SLOTS"}} {
    unrouted_.requests.link().set_down_reason("timed out asking the Cluster, first " +
                                              seeds_.front().name() + ", for its slot map");
  }

  void submit(request& batch) override { route({&batch}); }

  void prepare(poll_set& polls) override {
    unrouted_.prepare(polls, false);
    query_.prepare(polls);
    for (member& each : members_) {
      each.prepare(polls);
    }
    if (stale_ && !query_.running()) {
      polls.wake_by(refresh_at_);
    }
  }

  void advance(const poll_set& polls, progress& results) override {
    for (member& each : members_) {
      stale_ = each.advance(polls, true, done_, results.notices) || stale_;
      for (const job& work : done_) {
        if (!redirect_job(work, each.server())) {
          results.finished.push_back(work.batch);
        }
      }
      done_.clear();
      for (const std::string& channel : each.channels.take_displaced()) {
        if (const auto found = channels_.find(channel); found != channels_.end()) {
          evict(channel, found->second, results);
          stale_ = true;
        }
      }
    }
    refresh(polls, results);
    unrouted_.requests.advance(polls, false, done_);
    report(done_, results);
    members_.remove_if([](const member& each) { return each.left && !each.in_use(); });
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
      for (std::size_t slot = 0; slot < owners_.size(); ++slot) {
        if (owners_[slot] == &each) {
          slots.push_back(static_cast<int>(slot));
          break;
        }
      }
    }
    return slots;
  }

 private:
  static constexpr int max_redirects = 8;
  static constexpr std::chrono::milliseconds refresh_interval{100};

  struct member : server_links {
    using server_links::server_links;
    /// Not in the latest map. It goes when its last request has ended.
    bool left = false;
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
    return present.empty() ? nullptr : present[refreshes_ % present.size()];
  }

  void route(const job& work) {
    member* chosen = choose(work.batch->slot);
    stale_ = stale_ || (chosen == nullptr && !query_.running());
    (chosen ? chosen->requests : unrouted_.requests).submit(work);
  }

  void place(const std::string& channel, placement& where) {
    where.home = choose(where.slot);
    if (where.home) {
      where.home->channels.subscribe(channel);
    } else {
      stale_ = true;
    }
  }

  static void evict(const std::string& channel, placement& where, progress& results) {
    if (member* home = std::exchange(where.home, nullptr)) {
      home->channels.unsubscribe(channel);
      results.notices.push_back({notice_type::unsubscribed, channel,
                                 home->server().name() + ": does not serve the channel's slot"});
    }
  }

  /// Returns whether the request is on its way again.
  bool redirect_job(const job& work, const endpoint& sender) {
    request& batch = *work.batch;
    const std::size_t count = batch.replies.size();
    std::size_t at = 0;
    for (; at < count && !is_redirect(batch.replies[at]); ++at) {
      stale_ = stale_ || !batch.replies[at].answered() ||
               is_error(batch.replies[at], error_kind::not_ready);
    }
    // Only reads come before a follow-up. Anything else that has run must not run again.
    if (at == count || (at != 0 && !batch.follow_up)) {
      return false;
    }
    const auto next = parse_redirect(batch.replies[at], sender);
    stale_ = stale_ || !next || !next->ask;
    if (next && !next->ask) {
      owners_[static_cast<std::size_t>(next->slot)] = &member_at(next->target);
    }
    const bool followed_up = count > batch.commands.size();
    if (next && !followed_up && work.redirects < max_redirects) {
      member_at(next->target).requests.submit({&batch, next->ask, work.redirects + 1});
      return true;
    }
    const failure cause{errc::unavailable, sender.name() + ": gave up on the redirect " +
                                               printable(batch.replies[at].text)};
    batch.replies.resize(followed_up ? batch.commands.size() : 0);
    fill_replies(batch, count, followed_up ? reply_type::unknown : reply_type::not_sent, cause);
    return false;
  }

  void refresh(const poll_set& polls, progress& results) {
    if (stale_ && !query_.running() && polls.now >= refresh_at_) {
      stale_ = false;
      refresh_at_ = polls.now + refresh_interval;
      query_.start(candidate_servers());
    }
    const bool failed = query_.advance(polls, [&](const endpoint& source, const reply& answer) {
      return adopt(source, answer, results);
    });
    if (!failed) {
      return;
    }
    refresh_at_ = retry_time(polls.now, query_backoff_, settings_);
    if (owners_.empty()) {
      const failure cause{query_.last_failure().code,
                          "no Cluster node gave the slot map: " + query_.last_failure().text};
      unrouted_.requests.link().set_down_reason(cause.text);
      unrouted_.requests.fail_queued(cause, done_);
      unrouted_.report_outage(cause.text, results.notices);
    }
    for (const auto& [channel, where] : channels_) {
      stale_ = stale_ || where.home == nullptr;
    }
  }

  /// Whom to ask: nodes that answer, taking turns in case one is behind, then every other address.
  std::vector<endpoint> candidate_servers() {
    std::vector<endpoint> live;
    for (const member& each : members_) {
      if (each.requests.link().up()) {
        live.push_back(each.server());
      }
    }
    std::vector<endpoint> servers;
    ++refreshes_;
    for (const std::vector<endpoint>* group : {&live, &mapped_, &seeds_}) {
      const std::size_t first = group == &seeds_ ? 0 : refreshes_;
      for (std::size_t at = 0; at < group->size(); ++at) {
        add_once(servers, (*group)[(first + at) % group->size()]);
      }
    }
    return servers;
  }

  static void add_once(std::vector<endpoint>& servers, const endpoint& server) {
    for (const endpoint& each : servers) {
      if (each == server) {
        return;
      }
    }
    servers.push_back(server);
  }

  maybe_failure adopt(const endpoint& source, const reply& answer, progress& results) {
    const auto ranges = parse_slot_map(answer, source);
    if (!ranges) {
      return failure{errc::protocol, "sent a malformed slot map"};
    }
    if (ranges->empty()) {
      return failure{errc::unavailable, "knows of no node that serves a slot"};
    }
    query_backoff_.reset();
    owners_.assign(slot_count, nullptr);
    mapped_.clear();
    for (member& each : members_) {
      each.left = true;
    }
    for (const slot_range& range : *ranges) {
      member* owner = &member_at(range.master);
      for (int slot = range.first; slot <= range.last; ++slot) {
        owners_[static_cast<std::size_t>(slot)] = owner;
      }
      add_once(mapped_, range.master);
      for (const endpoint& replica : range.replicas) {
        add_once(mapped_, replica);
      }
    }
    reroute(results);
    return std::nullopt;
  }

  /// Takes what waits for a former master, or for the first map, to where it now belongs.
  void reroute(progress& results) {
    const auto move_queued = [this](pipeline& requests) {
      for (const job& work : requests.take_queued()) {
        route({work.batch, false, work.redirects});
      }
    };
    move_queued(unrouted_.requests);
    for (member& each : members_) {
      if (each.left) {
        move_queued(each.requests);
      }
    }
    for (auto& [channel, where] : channels_) {
      const member* owner = owner_of(where.slot);
      if (!where.home || where.home->left || (owner && owner != where.home)) {
        evict(channel, where, results);
        place(channel, where);
      }
    }
  }

  connection_settings settings_;
  std::vector<endpoint> seeds_;
  /// Never connects: requests wait here for the first map.
  server_links unrouted_;
  discovery_query query_;
  std::list<member> members_;
  /// By slot. Empty until the first map.
  std::vector<member*> owners_;
  /// Masters and replicas of the latest map.
  std::vector<endpoint> mapped_;
  std::map<std::string, placement> channels_;
  std::vector<job> done_;
  bool stale_ = false;
  clock::time_point refresh_at_;
  std::size_t refreshes_ = 0;
  backoff query_backoff_;
};

}  // namespace redlatch::detail::net
