#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/outcome.hpp>
#include <redlatch/detail/lock/release_queue.hpp>

namespace redlatch::detail {

/// Asks whether some holds stand, and renews those that do. It packs their keys into as few
/// requests as the deployment allows, counts a majority for each key, and writes a valid hold back
/// to the nodes that lack it. The renewer, `extend` and `verify` all use it.
class renew_op : public std::enable_shared_from_this<renew_op> {
 public:
  /// Called once for each hold. One that stands has been given its new end already.
  using listener = std::function<void(const hold_ptr&, const hold_status&)>;

  /// Called if a node that lacks a hold had no room for it.
  std::function<void(const hold_ptr&)> on_repair_refused;

  /// When the key expires, if the hold has ended but its commit is still open.
  std::optional<clock::time_point> key_ends;

  /// With no `ttl` each hold is renewed for its own. Zero only asks.
  renew_op(node_group& nodes, release_queue& releaser, std::optional<std::chrono::milliseconds> ttl,
           listener on_status)
      : nodes_{nodes}, releaser_{releaser}, ttl_{ttl}, on_status_{std::move(on_status)} {}

  void start(std::vector<hold_ptr> holds) {
    sent_at_ = nodes_.now();
    std::vector<std::size_t> together;
    for (hold_ptr& each : holds) {
      const lock_spec& spec = *each->spec;
      const bool alone =
          (each->failing && each->renewal_refused) ||
          (nodes_.grouping != key_grouping::any && (spec.all_keys || is_user_call()));
      note_refusal(*each, false);
      holds_.push_back({std::move(each), spec.keys().size()});
      for (const std::string& key : spec.keys()) {
        keys_.push_back({holds_.size() - 1, &key, {nodes_.size()}});
        if (alone) {
          send({keys_.size() - 1});
        } else {
          together.push_back(keys_.size() - 1);
        }
      }
    }
    const auto describe = [this](std::size_t index) {
      return std::pair<storage, std::string_view>{hold_of(index).spec->traits().stored_as,
                                                  *keys_[index].key};
    };
    for (auto& batch : into_batches(std::move(together), nodes_.grouping, batch_limit, describe)) {
      send(std::move(batch));
    }
  }

 private:
  // Keeps one request under a millisecond or two of the server's time.
  static constexpr std::size_t batch_limit = 250;

  struct hold_state {
    hold_ptr hold;
    std::size_t undecided_keys;
    /// Why one of its keys was not confirmed.
    std::optional<failure> error{};
    bool reported = false;
  };

  struct key_state {
    std::size_t hold_index;
    const std::string* key;
    quorum_count count;
    node_set lacking = 0;
  };

  // `extend` or `verify`, and not the renewer.
  [[nodiscard]] bool is_user_call() const noexcept { return ttl_.has_value(); }
  [[nodiscard]] bool only_verifies() const noexcept { return ttl_ == std::chrono::milliseconds{}; }

  [[nodiscard]] const hold& hold_of(std::size_t key) const {
    return *holds_[keys_[key].hold_index].hold;
  }

  [[nodiscard]] std::chrono::milliseconds ttl_of(const hold& hold) const {
    return ttl_.value_or(hold.spec->ttl);
  }

  // After `extend`, a hold is valid for longer than its ttl. A node can lose that time by a restart
  // or a failover, so every request that writes asks for all of it.
  [[nodiscard]] std::chrono::milliseconds ttl_to_send(const hold& hold) const {
    const clock::duration left = time_until(hold.validity.end(), sent_at_);
    const auto needed = left + drift(left) + nodes_.options.clock_offset;
    return only_verifies()
               ? std::chrono::milliseconds{}
               : std::max(ttl_of(hold), std::chrono::ceil<std::chrono::milliseconds>(needed));
  }

  // If a renewal waited for all of `io_timeout` on a dead link, the hold could end meanwhile. So it
  // waits for half of the time that is left. `extend` and `verify` need no such limit.
  [[nodiscard]] clock::duration timeout_for(const hold& hold) const {
    const clock::duration left = time_until(key_ends.value_or(hold.validity.end()), sent_at_);
    const bool in_grant = hold.short_grant && left > clock::duration::zero();
    const clock::duration term =
        in_grant ? longest_grant : hold.spec->ttl - nodes_.options.clock_offset;
    return is_user_call() ? forever : std::max(left / 2, term / 6);
  }

  // `recheck` names the node whose answer for this one key in a batch did not count.
  void send(std::vector<std::size_t> batch, node_set recheck = 0) {
    std::vector<held_key> keys;
    keys.reserve(batch.size());
    clock::duration timeout = nodes_.options.io_timeout;
    for (const std::size_t index : batch) {
      const hold& hold = hold_of(index);
      keys.push_back({&hold, keys_[index].key, ttl_to_send(hold)});
      timeout = std::min(timeout, timeout_for(hold));
    }
    store_request request = nodes_.store().renew(keys);
    // If the process is paused right after a hand-over, it cannot answer a NOSCRIPT. And one for a
    // commit that waits might not be sent again.
    request.use_eval = hold_of(batch.front()).short_grant || would_undo_a_release();
    request.answer_time = timeout;
    quorum_request::start(nodes_, {.request = std::move(request),
                                   .deadline = nodes_.now() + timeout,
                                   .nodes = recheck,
                                   .on_node_result =
                                       [self = shared_from_this(), batch = std::move(batch),
                                        recheck](const node_result& result) {
                                         if (recheck != 0 && result.yes()) {
                                           self->on_key_found_alone();
                                         }
                                         self->on_node_result(batch, result);
                                       },
                                   .wanted = [this] { return !would_undo_a_release(); }});
  }

  // A key that the batch missed was found by a request of its own, which shows a proxy. On a
  // Redlock node, a repair, a grant or a late acquire may instead have put it there in between.
  void on_key_found_alone() {
    if (!nodes_.is_redlock()) {
      nodes_.grouping = key_grouping::none;
    }
  }

  // Under `min_hold` a token stays on the server after its release or commit. If a renewal were
  // sent again behind that, it would give the token a whole ttl.
  [[nodiscard]] bool would_undo_a_release() const {
    return std::ranges::any_of(holds_, [](const hold_state& each) {
      return each.hold->phase > hold_phase::held && each.hold->spec->min_hold.count() > 0;
    });
  }

  // One key can fail a whole batch: it has migrated, the ACL denies it, or a proxy cannot reach its
  // server. Those keys are next sent alone. After other failures the batches stay, since many more
  // requests would cost holds.
  [[nodiscard]] bool may_concern_one_key(const node_result& result, errc code) const {
    // A failed batch can name the keys that the node lacks. Their holds are lost, so the next batch
    // is without them.
    if (!result.answer.elements.empty() && !nodes_.is_redlock()) {
      return false;
    }
    return result.met_migration || result.failed_behind_proxy ||
           (result.answer.answered() && code != errc::unavailable && code != errc::authentication &&
            code != errc::out_of_memory);
  }

  // `extend` and `verify` can come between a renewal and its retry, and must not change that.
  void note_refusal(hold& hold, bool refused) const noexcept {
    if (!is_user_call()) {
      hold.renewal_refused = refused;
    }
  }

  void on_node_result(const std::vector<std::size_t>& batch, const node_result& result) {
    if (result.error) {
      error_ = *result.error;
      if (nodes_.is_redlock()) {
        error_.text.insert(0, "no majority; " + nodes_.health[result.node].address + ": ");
      }
    }
    const std::vector<bool> refused = refused_keys(result.answer, batch.size());
    for (std::size_t place = 0; place < batch.size(); ++place) {
      key_state& key = keys_[batch[place]];
      const bool was_decided = key.count.decided();
      const hold_ptr& hold = holds_[key.hold_index].hold;
      releaser_.on_renewal(hold, result);
      // A no counts even if the rest of its batch has failed.
      if (result.error && !refused[place]) {
        ++key.count.failed;
        if (may_concern_one_key(result, result.error->code)) {
          note_refusal(*hold, true);
        }
      } else if (!refused[place] && (place == 0 || !hold->routing_unchecked_on(result.node))) {
        ++key.count.yes;
      } else if (place > 0 && !nodes_.cluster && !hold->retired()) {
        // Some proxies send a script to the server of its first key. That server lacks the others,
        // or has copies that no rival would see.
        send({batch[place]}, only(result.node));
        continue;
      } else {
        ++key.count.no;
        key.lacking |= only(result.node);
      }
      update_key_status(key, was_decided);
    }
  }

  void update_key_status(key_state& key, bool was_decided) {
    hold_state& whole = holds_[key.hold_index];
    if (key.count.denied()) {
      report(whole, {});
    } else if (key.count.decided() && !was_decided) {
      if (!key.count.granted()) {
        whole.error = error_;
      }
      // An error waits for the hold's other keys, or it would hide a no.
      if (--whole.undecided_keys == 0) {
        report(whole, whole.error ? hold_status{.error = whole.error} : prolong(*whole.hold));
      }
    }
    // While a hold is valid nobody else has one, so it may be written to any node that is free.
    // If that needed a majority to say yes, one more failed node would lose the hold.
    if (key.count.decided() && key.count.majority_replied() && !key.count.denied()) {
      repair(whole.hold, key);
    }
  }

  [[nodiscard]] hold_status prolong(hold& hold) const {
    const auto end = valid_until(sent_at_, ttl_of(hold), nodes_.options.clock_offset);
    return {hold.validity.prolong(end, nodes_.now())};
  }

  void report(hold_state& whole, const hold_status& status) {
    if (!std::exchange(whole.reported, true)) {
      on_status_(whole.hold, status);
    }
  }

  void repair(const hold_ptr& hold, key_state& key) {
    const node_set lacking = std::exchange(key.lacking, 0);
    if (lacking != 0 && !only_verifies() && hold->held() && hold->validity.stands(nodes_.now())) {
      hold->repaired = true;
      releaser_.send_token(
          hold, {.request = nodes_.store().repair(
                     {hold.get(), key.key, std::max(hold->spec->ttl, ttl_to_send(*hold))}),
                 .deadline = nodes_.io_deadline(),
                 .nodes = lacking,
                 .on_decision = [hold, then = on_repair_refused](const quorum_request& asked) {
                   if (then && asked.count().no > 0) {
                     then(hold);
                   }
                 }});
    }
  }

  node_group& nodes_;
  release_queue& releaser_;
  std::optional<std::chrono::milliseconds> ttl_;
  listener on_status_;
  clock::time_point sent_at_{};
  std::vector<hold_state> holds_;
  std::vector<key_state> keys_;
  failure error_;  // The latest.
};

}  // namespace redlatch::detail
