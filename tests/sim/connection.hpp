#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/api/node.hpp>

#include "sim/pipeline.hpp"

namespace redlatch::sim {

/// A process's subscriptions on one server, which it restores after a cut.
class subscriber {
 public:
  explicit subscriber(link_context& context) : context_{context}, dialer_{context} {}

  [[nodiscard]] bool wanted() const { return !channels_.empty(); }

  void subscribe(const std::string& channel) {
    subscription& state = channels_[channel];
    if (dialer_.up()) {
      ask_for(channel, state);
    }
  }

  void unsubscribe(const std::string& channel) {
    if (channels_.erase(channel) != 0 && dialer_.up()) {
      context_.network.send(dialer_.current(), direction::to_server,
                            [channel](const link_ptr& from) { from->channels.erase(channel); });
    }
  }

  void prepare(poll_set& polls) const { dialer_.prepare(polls, wanted()); }

  void advance(clock::time_point now, std::size_t server, std::vector<notice>& notices) {
    if (dialer_.up()) {
      for (notice& each : dialer_.current()->notices) {
        accept(each, notices);
      }
      dialer_.current()->notices.clear();
    }
    const dialer::change change = dialer_.advance(now, wanted(), server);
    if (change == dialer::change::lost) {
      dialer_.close();
    }
    for (auto& [channel, state] : channels_) {
      if (change == dialer::change::up) {
        ask_for(channel, state);
      } else if (change == dialer::change::lost && std::exchange(state.active, false)) {
        notices.push_back({notice_type::unsubscribed, channel, "cut"});
      }
    }
  }

 private:
  struct subscription {
    /// Of the latest request for it. The replies to earlier ones say nothing about the present.
    std::string ticket{};
    bool active = false;
  };

  void ask_for(const std::string& channel, subscription& state) {
    state.ticket = std::to_string(++tickets_);
    const bool cluster = context_.world.plan.layout == layout::cluster;
    const notice confirmation{cluster ? notice_type::ssubscribed : notice_type::subscribed, channel,
                              state.ticket};
    context_.network.send(
        dialer_.current(), direction::to_server,
        [&net = context_.network, confirmation](const link_ptr& from) {
          from->channels.insert(confirmation.subject);
          net.send(from, direction::to_client,
                   [confirmation](const link_ptr& to) { to->notices.push_back(confirmation); });
        });
  }

  void accept(notice& news, std::vector<notice>& notices) {
    const auto found = channels_.find(news.subject);
    if (found == channels_.end()) {
      return;
    }
    if (news.type != notice_type::message) {
      if (std::exchange(news.text, {}) != found->second.ticket) {
        return;
      }
      found->second.active = true;
    }
    notices.push_back(std::move(news));
  }

  link_context& context_;
  dialer dialer_;
  std::map<std::string, subscription> channels_;
  std::uint64_t tickets_ = 0;
};

/// The simulation's node: one server, the master that the Sentinels name, or a Cluster.
class connection final : public detail::node {
 public:
  /// `server` matters only over Redlock.
  connection(link_context& context, std::size_t server)
      : context_{context}, server_{server}, channels_{context} {
    pipelines_.emplace_back(context);
    if (context.world.plan.layout == layout::cluster) {
      pipelines_.emplace_back(context);
    }
  }

  [[nodiscard]] bool has_subscriptions() const { return channels_.wanted(); }

  void submit(request& batch) override {
    pipelines_[believed_owner(batch.slot)].submit(batch, false);
  }

  void prepare(poll_set& polls) override {
    for (pipeline& each : pipelines_) {
      each.prepare(polls);
    }
    channels_.prepare(polls);
  }

  void advance(const poll_set& polls, progress& results) override {
    const std::size_t first = context_.world.plan.layout == layout::replicated
                                  ? context_.servers.announced_master
                                  : server_;
    for (std::size_t index = 0; index < pipelines_.size(); ++index) {
      const dialer::change change = pipelines_[index].advance(polls.now, first + index, done_);
      if (change == dialer::change::up) {
        in_outage_ = false;
        results.notices.push_back({notice_type::connected, address(), {}});
      } else if (change != dialer::change::none && !std::exchange(in_outage_, true)) {
        results.notices.push_back({notice_type::disconnected, address(), "no answer"});
      }
      for (request* each : done_) {
        pipelines_[index].copy_to_timed_out_links(*each);
        if (!follow_redirect(*each, index)) {
          results.finished.push_back(each);
        }
      }
      done_.clear();
    }
    channels_.advance(polls.now, first, results.notices);
  }

  void subscribe(const std::string& channel, int /*slot*/) override {
    channels_.subscribe(channel);
  }
  void unsubscribe(const std::string& channel) override { channels_.unsubscribe(channel); }
  [[nodiscard]] bool sharded() const override { return pipelines_.size() > 1; }
  [[nodiscard]] std::string address() const override { return "s" + std::to_string(server_); }

 private:
  [[nodiscard]] std::size_t believed_owner(int slot) const {
    const auto found = learnt_owners_.find(slot);
    return found != learnt_owners_.end() ? found->second : slot_map::first_owner(slot);
  }

  bool follow_redirect(request& batch, std::size_t sender) {
    const reply* redirect = redirect_of(batch);
    if (redirect == nullptr) {
      return false;
    }
    const bool moved = redirect->text.starts_with("MOVED ");
    if (moved) {
      learnt_owners_[batch.slot] = 1 - sender;
    }
    batch.followed_ask = batch.followed_ask || !moved;
    pipelines_[1 - sender].submit(batch, !moved);
    return true;
  }

  link_context& context_;
  std::size_t server_;
  std::deque<pipeline> pipelines_;
  subscriber channels_;
  std::map<int, std::size_t> learnt_owners_;
  std::vector<request*> done_;
  bool in_outage_ = false;
};

}  // namespace redlatch::sim
