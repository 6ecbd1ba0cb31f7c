#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/keep_waiting_op.hpp>
#include <redlatch/detail/lock/stall_detector.hpp>

namespace redlatch::detail {

/// Keeps the wait lists and their subscriptions, delivers messages, and says when each list polls.
class wait_lists {
 public:
  explicit wait_lists(node_group& nodes) : stalls{nodes}, nodes_{nodes} {}

  /// A lock's list, which exists while there are waiters and for a moment after. Otherwise null.
  wait_list* find(const lock_spec& spec) {
    const auto found =
        channels_.empty() ? channels_.end() : channels_.find(nodes_.scripts().channel(spec));
    return found == channels_.end() ? nullptr : found->second.find(spec);
  }

  wait_list& open(const spec_ptr& spec) {
    if (channels_.empty()) {
      stalls.start();
    }
    const auto found = channels_.try_emplace(nodes_.scripts().channel(*spec)).first;
    channel& shared = found->second;
    if (wait_list* const list = shared.find(*spec)) {
      return *list;
    }
    shared.subscription.channel = found->first;
    if (gets_messages(*spec) && !std::exchange(shared.subscription.requested, true)) {
      for (const auto& each : nodes_.loop.nodes()) {
        each->subscribe(found->first, nodes_.store().slot(found->first));
      }
      nodes_.loop.mark_dirty();
    }
    wait_list& list = *shared.lists.emplace_back(std::make_shared<wait_list>());
    list.spec = spec;
    list.subscription = &shared.subscription;
    list.newest_ticket = newest_ticket_;
    list.last_busy = nodes_.now();
    poll_at(list, list.last_busy + poll_interval);
    return list;
  }

  /// Takes a waiter out. `next_must_poll` says that the one behind it may be able to enter too.
  void leave(wait_list& list, wait_list::position who, bool next_must_poll) {
    const bool was_first = who == list.waiters.begin();
    list.waiters.erase(who);
    if (list.waiters.empty()) {
      list.outage.reset();
      list.pauses.reset();
    } else if (was_first) {
      list.pauses.reset();
      if (next_must_poll || !listening(list)) {
        list.waiters.front()->poll();
      }
    }
  }

  /// A waiter found the lock busy, with `time_left` ms to go and `place` waiters ahead.
  void on_busy(wait_list& list, const waiter& who, std::int64_t time_left, std::int64_t place) {
    list.last_busy = nodes_.now();
    if (list.waiters.front() == &who) {
      if (std::exchange(list.place, place) != place) {
        list.pauses.reset();
      }
      plan_poll(list, time_left);
    }
  }

  /// A request that was sent at `sent_at` has failed. The first waiter goes on trying for all.
  void on_failure(wait_list& list, clock::time_point sent_at, failure why) {
    const auto now = nodes_.now();
    list.last_busy = now;
    if (list.outage) {
      list.outage->cause = std::move(why);
    } else {
      list.outage = {std::min(sent_at, list.polled_at), std::move(why)};
      list.pauses.reset();
      for (waiter* each : list.waiters) {
        each->on_outage();
      }
    }
    const auto pause = list.pauses.next(std::chrono::milliseconds{10},
                                        std::chrono::milliseconds{200}, nodes_.random());
    poll_at(list, std::min(list.poll_timer.due(), now + pause));
  }

  /// The server has answered a waiter. After an outage, or if it had `forgotten` that waiter, it
  /// has probably forgotten the others too. Nor is any place certain while the queue is out of
  /// reach.
  void on_answer(wait_list& list, bool forgotten) {
    const bool had_outage = std::exchange(list.outage, std::nullopt).has_value();
    const bool in_doubt = had_outage || forgotten || list.queue_out_of_reach;
    list.rejoin_due = list.rejoin_due || (in_doubt && list.spec->uses_queue);
    rejoin_if_due(list);
  }

  /// This client has released a lock, which its own waiters need no message to know.
  void on_own_release(const lock_spec& spec) {
    wait_list* const list = find(spec);
    if (list != nullptr && !list->waiters.empty() && !listening(*list)) {
      list->pauses.reset();
      // With no queue, the pause is the other processes' only chance.
      const auto pause = spec.uses_queue ? clock::duration{} : spec.retry.min_delay;
      poll_at(*list, std::min(list->poll_timer.due(), nodes_.now() + pause));
    }
  }

  /// A link for requests was cut. To a list with no subscription, that may be the only sign of a
  /// failover.
  void on_disconnected() {
    for (const auto& [name, shared] : channels_) {
      if (shared.subscription.nodes == 0) {
        suspect_failover(shared);
      }
    }
  }

  /// Takes a notice about a channel.
  void on_notice(std::size_t node, const notice& news) {
    const auto found = channels_.find(news.subject);
    if (found == channels_.end()) {
      return;
    }
    subscription& changed = found->second.subscription;
    if (news.type == notice_type::unsubscribed) {
      if (has(changed.nodes, node)) {
        suspect_failover(found->second);
      }
      changed.nodes &= ~only(node);
    } else if (news.type != notice_type::message) {
      changed.nodes |= only(node);
      changed.sharded = news.type == notice_type::ssubscribed;
    }
    // Any other message means "look". So does a change, as messages may have been missed.
    for (const auto& list : found->second.lists) {
      const bool delivered = news.type == notice_type::message && deliver_grant(*list, news.text);
      if (!delivered && !list->waiters.empty()) {
        list->waiters.front()->poll();
      }
    }
  }

  stall_detector stalls;

 private:
  // Contention comes in runs, so a subscription is worth keeping for a moment.
  static constexpr std::chrono::milliseconds linger{500};
  // Routine polls fall on multiples of this, so that those of many lists go together.
  static constexpr std::chrono::milliseconds poll_grid{50};

  // Redisson gives the names `a` and `{a}` one channel.
  struct channel {
    detail::subscription subscription;
    std::vector<std::shared_ptr<wait_list>> lists;

    [[nodiscard]] wait_list* find(const lock_spec& spec) const {
      const auto found = std::ranges::find_if(lists, [&spec](const auto& each) {
        return each->spec->key == spec.key && each->spec->uses_queue == spec.uses_queue;
      });
      return found == lists.end() ? nullptr : found->get();
    }
  };

  static bool gets_messages(const lock_spec& spec) noexcept {
    return spec.uses_queue || spec.kind == kind::redisson_mutex;
  }

  [[nodiscard]] bool listening(const wait_list& list) const noexcept {
    const auto count = static_cast<std::size_t>(std::popcount(list.subscription->nodes));
    return gets_messages(*list.spec) && count >= quorum_count{nodes_.size()}.majority();
  }

  // A failover can lose the newest entries and keep the first, which no poll would notice.
  void suspect_failover(const channel& shared) const {
    for (const auto& list : shared.lists) {
      list->rejoin_due = list->rejoin_due || (list->spec->uses_queue && !nodes_.is_redlock());
    }
  }

  // A grant is announced as `<sent at> <token>`.
  bool deliver_grant(const wait_list& list, std::string_view text) {
    const auto sent_at = parse_integer(take_until(text, ' '));
    if (!sent_at || text.empty()) {
      return false;
    }
    const auto found = std::ranges::find_if(list.waiters, [&](const waiter* each) {
      const hold& who = each->identity();
      return text.front() == hex_digits[who.id.front() / 16U] && text == nodes_.store().token(who);
    });
    if (found == list.waiters.end()) {
      return false;
    }
    (*found)->on_grant(clock::time_point{clock::duration{*sent_at}});
    return true;
  }

  // If every failure or forgotten waiter made all the others ask, the work would be quadratic.
  void rejoin_if_due(wait_list& list) {
    const auto now = nodes_.now();
    if (list.rejoin_due && !list.outage && !list.queue_out_of_reach &&
        now >= list.last_rejoin + poll_interval) {
      list.rejoin_due = false;
      list.last_rejoin = now;
      if (!list.waiters.empty()) {
        // Even if it is asking now, because only a new request searches far for abandoned entries.
        list.waiters.front()->poll();
      }
      for (waiter* each : list.waiters) {
        each->rejoin();
      }
    }
  }

  void plan_poll(wait_list& list, std::int64_t time_left) {
    const auto now = nodes_.now();
    const lock_spec& spec = *list.waiters.front()->identity().spec;
    auto when = now + poll_interval - (now.time_since_epoch() % poll_grid);
    if (!listening(list)) {
      const auto polled =
          now + list.pauses.next(spec.retry.min_delay, spec.retry.max_delay, nodes_.random());
      when = spec.uses_queue ? std::min(when, polled) : polled;
    }
    if (time_left >= 0 && time_left < max_ttl.count()) {
      when = std::min(when, now + std::chrono::milliseconds{time_left + 2});
    }
    poll_at(list, when);
  }

  void poll_at(wait_list& list, clock::time_point when) {
    nodes_.loop.set(list.poll_timer, when, [this, &list] { on_poll_timer(list); });
  }

  void on_poll_timer(wait_list& list) {
    const auto now = nodes_.now();
    if (list.waiters.empty() && now >= list.last_busy + linger) {
      close(list);
      return;
    }
    poll_at(list, list.waiters.empty() ? list.last_busy + linger : now + poll_interval);
    rejoin_if_due(list);
    if (list.waiters.empty() || list.polled_at != never) {
      return;
    }
    waiter& first = *list.waiters.front();
    const bool must_ask = !listening(list) || list.outage || list.queue_out_of_reach ||
                          stalls.grant_is_outdated(first.identity());
    // A waiter may have to wait for its turn in the window for longer than its record lasts.
    const bool held_up = list.spec->uses_queue && list.asking_since() <= now - poll_interval;
    if (must_ask && list.asking_since() == never) {
      first.poll();
    } else if (!must_ask || (held_up && !list.outage)) {
      add_to_shared_poll(list);
    }
  }

  void add_to_shared_poll(const wait_list& list) {
    if (due_.empty()) {
      nodes_.loop.post([this] { send_shared_poll(); });
    }
    const auto& lists = channels_.at(list.subscription->channel).lists;
    due_.push_back(*std::ranges::find(lists, &list, &std::shared_ptr<wait_list>::get));
  }

  void send_shared_poll() {
    std::erase_if(due_, [](const auto& list) { return list->waiters.empty(); });
    keep_waiting_op::start(nodes_, std::exchange(due_, {}),
                           [this](wait_list& list, std::optional<std::int64_t> time_left) {
                             if (list.waiters.empty()) {
                               return;
                             }
                             if (time_left) {
                               list.last_busy = nodes_.now();
                               plan_poll(list, *time_left);
                             } else if (list.waiters.front()->asking_since() == never) {
                               list.waiters.front()->poll();
                             }
                           });
  }

  void close(const wait_list& list) {
    newest_ticket_ = std::max(newest_ticket_, list.newest_ticket);
    const auto found = channels_.find(list.subscription->channel);
    std::erase_if(found->second.lists, [&list](const auto& each) { return each.get() == &list; });
    if (!found->second.lists.empty()) {
      return;
    }
    if (found->second.subscription.requested) {
      for (const auto& each : nodes_.loop.nodes()) {
        each->unsubscribe(found->first);
      }
      nodes_.loop.mark_dirty();
    }
    channels_.erase(found);
    if (channels_.empty()) {
      stalls.stop();
    }
  }

  node_group& nodes_;
  std::map<std::string, channel> channels_;
  std::vector<std::shared_ptr<wait_list>> due_;
  std::int64_t newest_ticket_ = 0;  // Of the lists that have been closed.
};

}  // namespace redlatch::detail
