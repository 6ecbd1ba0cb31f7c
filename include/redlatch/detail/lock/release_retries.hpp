#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/release_backlog.hpp>

namespace redlatch::detail {

/// Sends a release to a node again, until the token is certainly gone from it.
class release_retries {
 public:
  explicit release_retries(node_group& nodes)
      : nodes_{nodes}, backlogs_(nodes.size()), timers_(nodes.size()) {}

  [[nodiscard]] store_request request_for(const pending_release& part) const {
    const hold& hold = *part.whole->hold;
    if (part.next == pending_release::step::leave_queue) {
      return nodes_.scripts().leave_queue(hold);
    }
    const auto left = hold.used ? time_until(hold.acquired + hold.spec->min_hold, nodes_.now())
                                : clock::duration{};
    store_request made =
        nodes_.store().release(hold, part.keys, std::chrono::ceil<std::chrono::milliseconds>(left),
                               part.whole->options.hand_over);
    // If it follows a request that may never be answered, a NOSCRIPT for it would not be seen.
    made.removes_late_token = hold.unanswered_on != 0 && !part.is_precaution;
    made.use_eval =
        made.removes_late_token || (hold.requests_in_flight > 0 && !nodes_.is_redlock());
    return made;
  }

  /// Takes a node's answer to any sending of `part`, and plans the next if one is needed.
  void on_result(pending_release part, const node_result& result) {
    release_backlog& kept = backlogs_[result.node];
    hold& hold = *part.whole->hold;
    const auto refused_since = std::exchange(part.refused_since, never);
    if (result.error) {
      if (!still_needed(part, result.node) || kept.full()) {
        return;
      }
      if (!is_likely_to_pass(*result.error)) {
        part.refused_since = std::min(refused_since, nodes_.now());
        repeat_later(part, result.node, part.refused_since);
      } else if (part.is_precaution) {
        kept.add_delayed(std::move(part), nodes_.now());
      } else {
        kept.add(std::move(part));
      }
      plan(result.node);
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
    // A request that got no answer may still arrive, and nothing would tell of it.
    if (has(hold.unanswered_on, result.node) && !kept.full()) {
      part.is_precaution = true;
      repeat_later(part, result.node, part.whole->started_at);
      plan(result.node);
    }
  }

  /// Sends a part to one node now.
  void send(const pending_release& part, std::size_t node) {
    send(part, node, [this, part](const node_result& result) { on_result(part, result); });
  }

  /// Gives every release that has failed one more try, now.
  void flush() {
    for (std::size_t node = 0; node < backlogs_.size(); ++node) {
      send_round(node, true);
    }
  }

 private:
  static constexpr std::chrono::milliseconds least_repeat_delay{200};
  static constexpr std::chrono::seconds repeat_for{60};

  // A login can be renewed, and memory can be freed. Any other refusal needs a person to mend it.
  [[nodiscard]] static bool is_likely_to_pass(const failure& why) {
    return why.transient() || why.code == errc::out_of_memory || why.code == errc::authentication;
  }

  // The pauses grow with the time from `since`. After `repeat_for`, the release is given up.
  void repeat_later(const pending_release& part, std::size_t node, clock::time_point since) {
    const auto age = nodes_.now() - since;
    if (age < repeat_for) {
      const auto pause =
          std::clamp<clock::duration>(age / 2, least_repeat_delay, release_backlog::longest_pause);
      backlogs_[node].add_delayed(part, nodes_.now() + pause);
    }
  }

  // A key expires, but a queue entry stays for as long as this client has other waiters.
  [[nodiscard]] bool still_needed(const pending_release& part, std::size_t node) const {
    const hold& hold = *part.whole->hold;
    return hold.requests_in_flight > 0 || has(hold.unanswered_on, node) ||
           (has(hold.maybe_stored_on, node) &&
            (hold.may_be_queued() || nodes_.now() < part.whole->options.expires));
  }

  void plan(std::size_t node) {
    const auto due = backlogs_[node].next_round(nodes_.now());
    if (due < timers_[node].due()) {
      nodes_.loop.set(timers_[node], due, [this, node] { send_round(node, false); });
    }
  }

  void send_round(std::size_t node, bool all) {
    timers_[node].cancel();
    const auto needed = [&](const pending_release& part) { return still_needed(part, node); };
    for (const pending_release& part : backlogs_[node].begin_round(nodes_.now(), all, needed)) {
      send(part, node, [this, part](const node_result& result) {
        const auto slow = nodes_.health[result.node].round_trip + (nodes_.options.io_timeout / 8);
        backlogs_[result.node].on_result(!result.answer.answered(), nodes_.now(), slow);
        on_result(part, result);
        plan(result.node);
      });
    }
    plan(node);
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
  // One for each node.
  std::vector<release_backlog> backlogs_;
  std::vector<timer> timers_;
};

}  // namespace redlatch::detail
