#pragma once

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/background_releases.hpp>
#include <redlatch/detail/lock/release_retries.hpp>

namespace redlatch::detail {

/// Takes tokens off the nodes. Releases that are ready in the same turn of the loop go in one
/// request where they can.
class release_queue {
 public:
  explicit release_queue(node_group& nodes) : nodes_{nodes}, retries_{nodes} {}

  /// Retires the token and releases it everywhere. `on_done` is never called inside this.
  void start(const hold_ptr& hold, release_options options, release_op::listener on_done = {}) {
    hold->enter(hold_phase::retired);
    auto op = make_op(hold, options);
    ++open_;
    op->on_done = std::move(on_done);
    for (const std::string& key : background_keys(*op)) {
      in_background_.add(key, op->in_background_from());
    }
    if (fits_a_batch(*op)) {
      if (ready_.empty()) {
        nodes_.loop.post([this] { send_ready(); });
      }
      ready_.push_back(std::move(op));
    } else {
      send_alone(op);
    }
  }

  /// Releases a token that never became a hold, if it can be anywhere.
  void discard(const hold_ptr& hold, release_options options = {}) {
    if (!retire_if_unsent(*hold)) {
      start(hold, options);
    }
  }

  /// The same, and calls `then`, perhaps at once, when the token is gone or that takes too long.
  void abandon(const hold_ptr& hold, std::function<void()> then) {
    if (retire_if_unsent(*hold)) {
      then();
    } else {
      const auto until = end_of_brief_wait();
      start(hold, {.awaited_until = until}, with_timeout(until, std::move(then)));
    }
  }

  /// Until when a call that has failed or given up waits for its release.
  [[nodiscard]] clock::time_point end_of_brief_wait() const { return nodes_.now() + cleanup_time; }

  /// A listener that calls `then` when it is called, or at `until` if that comes first.
  [[nodiscard]] release_op::listener with_timeout(clock::time_point until,
                                                  std::function<void()> then) {
    const auto limit = std::make_shared<timer>();
    nodes_.loop.set(*limit, until, std::move(then));
    return [limit](release_result, const failure&) {
      if (limit->due() != never) {
        limit->fire();
      }
    };
  }

  /// Sends a request that can put the hold's token on the nodes, and records where it may have.
  void send_token(const hold_ptr& hold, quorum_request::parameters given) {
    given.nodes = given.nodes != 0 ? given.nodes : nodes_.everyone();
    hold->requests_in_flight += static_cast<std::uint32_t>(std::popcount(given.nodes));
    given.request.leaves_token = true;
    given.wanted = [kept = hold.get()] { return !kept->retired(); };
    assert(!given.on_node_result);
    given.on_node_result = [this, kept = hold](const node_result& result) {
      on_token_result(kept, result);
    };
    quorum_request::start(nodes_, std::move(given));
  }

  /// Takes a node's answer to a renewal. Under `min_hold` a token stays on the server after its
  /// release, and a renewal that runs behind the release gives it a whole ttl.
  void on_renewal(const hold_ptr& hold, const node_result& result) {
    if (hold->spec->min_hold.count() > 0) {
      hold->unanswered_on |= result.may_have_run ? only(result.node) : 0;
      release_again_if_overtaken(hold, result);
    }
  }

  /// Whether a release that nobody waits for may be about to free one of the lock's keys: one that
  /// was in the background by `time`, or the repeat of one that has failed.
  [[nodiscard]] bool is_releasing(const lock_spec& spec, clock::time_point time) const {
    const auto is_open = [&](const std::string& key) { return in_background_.contains(key, time); };
    return std::ranges::any_of(spec.keys(), is_open) || retries_.is_repeating(spec.keys());
  }

  /// Whether every release has its result.
  [[nodiscard]] bool idle() const noexcept { return open_ == 0; }

  /// Gives every release that has failed one more try, now.
  void flush() { retries_.flush(); }

 private:
  using op_ptr = std::shared_ptr<release_op>;

  static constexpr std::chrono::milliseconds cleanup_time{20};
  static constexpr std::size_t batch_limit = 100;

  static bool retire_if_unsent(hold& hold) noexcept {
    if (hold.maybe_stored_on != 0 || hold.requests_in_flight > 0) {
      return false;
    }
    hold.enter(hold_phase::retired);
    return true;
  }

  // The keys that this release has in `in_background_`.
  static std::span<const std::string> background_keys(const release_op& op) {
    return op.options.awaited_until != never ? op.hold->spec->keys()
                                             : std::span<const std::string>{};
  }

  [[nodiscard]] op_ptr make_op(const hold_ptr& hold, release_options options) const {
    const auto now = nodes_.now();
    const lock_spec& spec = *hold->spec;
    // A request that is still under way starts the ttl when it arrives.
    const auto written_by = hold->requests_in_flight > 0 ? nodes_.io_deadline() : now;
    options.hand_over = options.hand_over && nodes_.hands_over(spec);
    return make_cached<release_op>(
        release_op{.hold = hold,
                   .options = options,
                   .on_done = {},
                   .started_at = now,
                   .expires = hold->extended ? never : written_by + spec.ttl});
  }

  [[nodiscard]] std::vector<pending_release> parts_of(const op_ptr& op) const {
    const auto keys = op->hold->spec->keys();
    // A server with slots refuses several keys, even if it has got them only since the acquire.
    const bool apart = op->hold->taken_apart || nodes_.grouping == key_grouping::same_slot;
    const std::size_t size = apart ? 1 : keys.size();
    std::vector<pending_release> parts;
    for (std::size_t first = 0; first < keys.size(); first += size) {
      parts.push_back({op, keys.subspan(first, size), op->hold->token_writes});
    }
    return parts;
  }

  void on_token_result(const hold_ptr& hold, const node_result& result) {
    const node_set node = only(result.node);
    --hold->requests_in_flight;
    if (result.ran_on_first_key && result.answer_is_yes() && hold->may_be_queued() &&
        has(hold->maybe_stored_on, result.node)) {
      hold->entry_left = true;
    }
    if (result.yes()) {
      hold->note_routing_check_passed(result.node);
    }
    hold->maybe_stored_on |= result.may_have_stored ? node : 0;
    hold->unanswered_on |= result.may_have_run ? node : 0;
    if (result.may_have_stored) {
      release_again_if_overtaken(hold, result);
    }
  }

  // A request has ended on this node. The token's release may have overtaken it, after a late
  // redirect or on a new link. A release that is still open learns of that from `token_writes`.
  void release_again_if_overtaken(const hold_ptr& hold, const node_result& result) {
    if (has(hold->released_on, result.node)) {
      hold->released_on &= ~only(result.node);
      for (const pending_release& part : parts_of(make_op(hold, {}))) {
        retries_.send(part, result.node);
      }
    } else if (result.may_have_run || !nodes_.is_redlock()) {  // A Redlock node has no redirects.
      ++hold->token_writes;
    }
  }

  [[nodiscard]] bool fits_a_batch(const release_op& op) const {
    const hold& hold = *op.hold;
    const lock_spec& spec = *hold.spec;
    return !nodes_.is_redlock() && spec.traits().stored_as == storage::string_key &&
           !spec.all_keys && spec.min_hold.count() == 0 && !hold.may_be_queued() &&
           hold.unanswered_on == 0 && hold.requests_in_flight == 0;
  }

  void send_ready() {
    if (ready_.size() == 1) {
      send_alone(ready_.front());
      ready_.clear();
      return;
    }
    const auto describe = [](const op_ptr& op) {
      return std::pair<storage, std::string_view>{storage::string_key, op->hold->spec->key};
    };
    for (auto& batch :
         into_batches(std::exchange(ready_, {}), nodes_.grouping, batch_limit, describe)) {
      if (batch.size() == 1) {
        send_alone(batch.front());
      } else {
        send_batch(std::move(batch));
      }
    }
  }

  [[nodiscard]] clock::time_point deadline_of(const release_op& op) const {
    return op.started_at + nodes_.options.io_timeout;
  }

  void send_alone(const op_ptr& op) {
    const auto parts = parts_of(op);
    op->open_parts = parts.size();
    for (const pending_release& part : parts) {
      quorum_request::start(nodes_, {.request = retries_.request_for(part),
                                     .deadline = deadline_of(*op),
                                     .wait = wait_for::stragglers_briefly,
                                     // The other callback keeps the release alive.
                                     .on_decision =
                                         [this, whole = op.get()](const quorum_request& asked) {
                                           before_part_ends(*whole);
                                           whole->on_decision(asked);
                                         },
                                     .on_node_result =
                                         [this, part](const node_result& result) {
                                           retries_.on_result(part, result);
                                         }});
    }
  }

  void send_batch(std::vector<op_ptr> batch) {
    std::vector<held_key> keys;
    keys.reserve(batch.size());
    for (const op_ptr& op : batch) {
      keys.push_back({op->hold.get(), &op->hold->spec->key, {}});
    }
    const auto deadline = deadline_of(*batch.front());
    quorum_request::start(
        nodes_, {.request = nodes_.store().release_batch(keys),
                 .deadline = deadline,
                 .on_node_result = [this, ops = std::move(batch)](const node_result& result) {
                   on_batch_result(ops, result);
                 }});
  }

  void on_batch_result(const std::vector<op_ptr>& ops, const node_result& result) {
    const std::vector<bool> left = refused_keys(result.answer, ops.size());
    for (std::size_t index = 0; index < ops.size(); ++index) {
      release_op& op = *ops[index];
      op.may_have_run = result.may_have_run;
      if (result.error && !result.answer.answered() && !result.failed_behind_proxy) {
        retries_.on_result(parts_of(ops[index]).front(), result);
        before_part_ends(op);
        op.finish_part(release_result::unconfirmed, *result.error);
      } else if (result.error || left[index]) {
        send_alone(ops[index]);
      } else {
        before_part_ends(op);
        op.finish_part(release_result::released);
      }
    }
  }

  // The listener may start an acquire, which must no longer see this release as open.
  void before_part_ends(const release_op& op) {
    if (op.open_parts > 1) {
      return;
    }
    --open_;
    for (const std::string& key : background_keys(op)) {
      in_background_.remove(key, op.in_background_from());
    }
  }

  node_group& nodes_;
  release_retries retries_;
  std::vector<op_ptr> ready_;
  background_releases in_background_;
  std::size_t open_ = 0;
};

}  // namespace redlatch::detail
