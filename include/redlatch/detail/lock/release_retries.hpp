#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>

#include <redlatch/detail/lock/release_backlog.hpp>

namespace redlatch::detail {

/// Sends a release to a node again, until the token is certainly gone from it.
class release_retries {
 public:
  explicit release_retries(node_group& nodes) : nodes_{nodes} {}

  [[nodiscard]] store_request request_for(const pending_release& part) const {
    const hold& hold = *part.whole->hold;
    if (part.next == pending_release::step::leave_queue) {
      return nodes_.scripts().leave_queue(hold);
    }
    store_request made = nodes_.store().release(hold, part.keys, hold.min_hold_left(nodes_.now()),
                                                part.whole->options.hand_over);
    // If it follows a request that may never be answered, a NOSCRIPT for it would not be seen.
    made.removes_late_token = hold.unanswered_on != 0 && !part.is_precaution;
    made.use_eval =
        made.removes_late_token || (hold.requests_in_flight > 0 && !nodes_.is_redlock());
    return made;
  }

  /// Takes a node's answer to any sending of `part`, and plans the next if one is needed.
  void on_result(pending_release part, const node_result& result) {
    destination& to = destination_of(part, result.node);
    release_backlog& kept = to.backlog;
    hold& hold = *part.whole->hold;
    const auto refused_since = std::exchange(part.refused_since, never);
    // Under `min_hold` it sets the key's time, so a sending that arrives late would lengthen that.
    if (result.may_have_run && hold.min_hold_left(part.whole->started_at).count() > 0) {
      hold.unanswered_on |= only(result.node);
    }
    // While a slot migrates, only a request with one key is sure to get through.
    if (result.error && result.met_migration && part.keys.size() > 1) {
      send_each_name_alone(part, result.node);
      return;
    }
    if (result.error) {
      if (!still_needed(part, result.node) || kept.full()) {
        return;
      }
      if (!is_likely_to_pass(*result.error)) {
        part.refused_since = std::min(refused_since, nodes_.now());
        repeat_later(part, kept, part.refused_since);
      } else if (part.is_precaution) {
        kept.add_delayed(std::move(part), nodes_.now());
      } else {
        kept.add(std::move(part));
      }
      plan(to);
      return;
    }
    using step = pending_release::step;
    const bool missed_queue =
        result.ran_on_first_key && hold.may_be_queued() && part.next == step::release;
    if (missed_queue || part.next == step::leave_queue) {
      part.next = missed_queue ? step::leave_queue : step::release_again;
      send(part, result.node);
      return;
    }
    part.next = step::release;
    // A request that ended while this one was open may have run after it.
    if (std::exchange(part.writes_seen, hold.token_writes) != hold.token_writes) {
      part.is_precaution = false;
      send(part, result.node);
      return;
    }
    hold.released_on |= only(result.node);
    // Behind a proxy, that request has reached only the server of its first key.
    if (part.keys.size() > 1 && !part.is_precaution && hold.needs_release_by_name_on(result.node)) {
      send_each_name_alone(part, result.node);
    }
    // A request that got no answer may still arrive, and nothing would tell of it.
    if (has(hold.unanswered_on, result.node) && !kept.full()) {
      part.is_precaution = true;
      repeat_later(part, kept, part.whole->started_at);
      plan(to);
    }
  }

  /// Sends a part to one node now.
  void send(const pending_release& part, std::size_t node) {
    send(part, node, [this, part](const node_result& result) { on_result(part, result); });
  }

  /// Whether a release of these keys has failed and will soon be sent again, on nodes without which
  /// the lock cannot be won.
  [[nodiscard]] bool is_repeating(std::span<const std::string> keys) const {
    node_set failed = 0;
    for (const auto& [where, to] : destinations_) {
      failed |= to.backlog.is_repeating(keys) ? only(to.node) : 0;
    }
    return failed != 0 && !nodes_.likely_votes(failed).granted();
  }

  /// Gives every release that has failed one more try, now.
  void flush() {
    for (auto& [where, to] : destinations_) {
      send_round(to, true);
    }
  }

 private:
  static constexpr std::chrono::milliseconds least_repeat_delay{200};
  static constexpr std::chrono::seconds repeat_for{60};

  // Each master of a Cluster has its own, so that one that is down does not hold up the others.
  struct destination {
    std::size_t node = 0;
    release_backlog backlog;
    timer next_round;
  };

  destination& destination_of(const pending_release& part, std::size_t node) {
    const int slot = nodes_.store().slot(part.keys.front());
    destination& found = destinations_[{node, nodes_.loop.nodes()[node]->shard_of(slot)}];
    found.node = node;
    return found;
  }

  void send_each_name_alone(pending_release part, std::size_t node) {
    for (const std::string& key : std::exchange(part.keys, {})) {
      part.keys = {&key, 1};
      send(part, node);
    }
  }

  // A login can be renewed, and memory can be freed. Any other refusal needs a person to mend it.
  [[nodiscard]] static bool is_likely_to_pass(const failure& why) {
    return why.transient() || why.code == errc::out_of_memory || why.code == errc::authentication;
  }

  // The pauses grow with the time from `since`. The last sending is one that was due after
  // `repeat_for`. When its answer is read says nothing, since the answer may have been slow.
  void repeat_later(const pending_release& part, release_backlog& kept, clock::time_point since) {
    if (part.due < since + repeat_for) {
      const auto age = nodes_.now() - since;
      const auto pause =
          std::clamp<clock::duration>(age / 2, least_repeat_delay, release_backlog::longest_pause);
      kept.add_delayed(part, nodes_.now() + pause);
    }
  }

  // A key expires, but a queue entry stays for as long as this client has other waiters.
  [[nodiscard]] bool still_needed(const pending_release& part, std::size_t node) const {
    const hold& hold = *part.whole->hold;
    return hold.requests_in_flight > 0 || has(hold.unanswered_on, node) ||
           (has(hold.maybe_stored_on, node) &&
            (hold.may_be_queued() || nodes_.now() < part.whole->expires));
  }

  void plan(destination& to) {
    const auto due = to.backlog.next_round(nodes_.now());
    if (due < to.next_round.due()) {
      nodes_.loop.set(to.next_round, due, [this, &to] { send_round(to, false); });
    }
  }

  void send_round(destination& to, bool all) {
    to.next_round.cancel();
    const auto needed = [&](const pending_release& part) { return still_needed(part, to.node); };
    for (const pending_release& part : to.backlog.begin_round(nodes_.now(), all, needed)) {
      send(part, to.node, [this, part, &to](const node_result& result) {
        to.backlog.on_result(!result.answer.answered(), nodes_.now(),
                             nodes_.options.io_timeout / 8);
        on_result(part, result);
        plan(to);
      });
    }
    plan(to);
  }

  void send(const pending_release& part, std::size_t node,
            std::function<void(const node_result&)> on_node_result) {
    store_request request = request_for(part);
    request.idempotent = false;  // The backlog repeats it, at its own pace.
    quorum_request::start(nodes_, {.request = std::move(request),
                                   .deadline = nodes_.io_deadline(),
                                   .nodes = only(node),
                                   .on_node_result = std::move(on_node_result)});
  }

  node_group& nodes_;
  std::map<std::pair<std::size_t, std::size_t>, destination> destinations_;  // By node and shard.
};

}  // namespace redlatch::detail
