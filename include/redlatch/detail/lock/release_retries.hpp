#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/release_op.hpp>

namespace redlatch::detail {

/// Some keys of a release, which go in one request.
struct pending_release {
  enum class step : std::uint8_t {
    release,
    leave_queue,    ///< The release ran during a slot migration, and could not reach the queue.
    release_again,  ///< The entry is gone, but it may have been granted the lock before that.
  };

  std::shared_ptr<release_op> whole;
  std::span<const std::string> keys;
  /// `hold::token_writes` when it was sent.
  std::uint8_t writes_seen = 0;
  step next = step::release;
  /// When the node began to refuse it, if its last answer was a refusal.
  clock::time_point refused_since = never;
};

/// Sends a release to a node again, until the token is certainly gone from it.
class release_retries {
 public:
  explicit release_retries(node_group& nodes) : nodes_{nodes}, backlogs_(nodes.size()) {}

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
    made.removes_late_token = hold.unanswered_on != 0;
    made.use_eval =
        made.removes_late_token || (hold.requests_in_flight > 0 && !nodes_.is_redlock());
    return made;
  }

  /// Takes a node's answer to any sending of `part`, and plans the next if one is needed.
  void on_result(pending_release part, const node_result& result) {
    backlog& kept = backlogs_[result.node];
    hold& hold = *part.whole->hold;
    const auto refused_since = std::exchange(part.refused_since, never);
    if (result.error) {
      kept.window = least_window;
      if (!still_needed(part, result.node) || kept.full()) {
        return;
      }
      if (is_likely_to_pass(*result.error)) {
        kept.waiting.push_back(std::move(part));
        plan(result.node);
      } else {
        part.refused_since = std::min(refused_since, nodes_.now());
        repeat_later(part, result.node, part.refused_since);
      }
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
      send(part, result.node);
      return;
    }
    hold.released_on |= only(result.node);
    // A request that got no answer may still arrive, and nothing would tell of it.
    if (has(hold.unanswered_on, result.node) && !kept.full()) {
      repeat_later(part, result.node, part.whole->started_at);
    }
  }

  /// Sends a part to one node now.
  void send(const pending_release& part, std::size_t node) {
    ++backlogs_[node].in_flight;
    store_request request = request_for(part);
    request.idempotent = false;  // The backlog repeats it, at its own pace.
    quorum_request::start(nodes_, {.request = std::move(request),
                                   .deadline = nodes_.io_deadline(),
                                   .nodes = only(node),
                                   .on_node_result = [this, part](const node_result& result) {
                                     backlog& kept = backlogs_[result.node];
                                     --kept.in_flight;
                                     kept.window = std::min(kept.window + 1, most_window);
                                     on_result(part, result);
                                     plan(result.node);
                                   }});
  }

  /// Gives every release that has failed one more try, now.
  void flush() {
    for (std::size_t node = 0; node < backlogs_.size(); ++node) {
      resend(node, backlog_limit);
    }
  }

 private:
  static constexpr std::size_t backlog_limit = 100'000;
  static constexpr std::size_t least_window = 16;
  static constexpr std::size_t most_window = 1024;
  static constexpr std::chrono::milliseconds retry_pause{50};
  static constexpr std::chrono::milliseconds least_repeat_delay{200};
  static constexpr std::chrono::seconds most_repeat_delay{10};
  static constexpr std::chrono::seconds repeat_for{60};

  struct backlog {
    std::deque<pending_release> waiting;
    std::multimap<clock::time_point, pending_release> delayed;
    timer retry_timer;
    timer delay_timer;
    std::size_t in_flight = 0;
    /// How many to send at once. It starts small, so as not to swamp a node that is struggling.
    std::size_t window = least_window;

    [[nodiscard]] bool full() const noexcept {
      return waiting.size() + delayed.size() >= backlog_limit;
    }
  };

  // A login can be renewed, and memory can be freed. Any other refusal needs a person to mend it.
  [[nodiscard]] static bool is_likely_to_pass(const failure& why) {
    return why.transient() || why.code == errc::out_of_memory || why.code == errc::authentication;
  }

  // The pauses grow with the time from `since`. After `repeat_for`, the release is given up.
  void repeat_later(const pending_release& part, std::size_t node, clock::time_point since) {
    const auto age = nodes_.now() - since;
    if (age < repeat_for) {
      const auto pause =
          std::clamp<clock::duration>(age / 2, least_repeat_delay, most_repeat_delay);
      backlogs_[node].delayed.emplace(nodes_.now() + pause, part);
      plan(node);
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
    backlog& kept = backlogs_[node];
    if (!kept.waiting.empty() && kept.in_flight == 0 && kept.retry_timer.due() == never) {
      nodes_.loop.set(kept.retry_timer, nodes_.now() + retry_pause,
                      [this, node] { resend(node, backlogs_[node].window); });
    }
    if (!kept.delayed.empty() && kept.delayed.begin()->first < kept.delay_timer.due()) {
      nodes_.loop.set(kept.delay_timer, kept.delayed.begin()->first,
                      [this, node] { end_delays(node); });
    }
  }

  void end_delays(std::size_t node) {
    backlog& kept = backlogs_[node];
    while (!kept.delayed.empty() && kept.delayed.begin()->first <= nodes_.now()) {
      kept.waiting.push_back(std::move(kept.delayed.extract(kept.delayed.begin()).mapped()));
    }
    plan(node);
  }

  void resend(std::size_t node, std::size_t most) {
    backlog& kept = backlogs_[node];
    for (; !kept.waiting.empty() && kept.in_flight < most; kept.waiting.pop_front()) {
      if (still_needed(kept.waiting.front(), node)) {
        send(kept.waiting.front(), node);
      }
    }
  }

  node_group& nodes_;
  std::vector<backlog> backlogs_;
};

}  // namespace redlatch::detail
