#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/quorum/node_request.hpp>
#include <redlatch/detail/util/block_cache.hpp>

namespace redlatch::detail {

/// How long a quorum request waits for nodes that have not answered.
enum class wait_for : std::uint8_t {
  /// Until their answers can change nothing.
  decision,
  /// The same, but once a majority has answered and some said no, only briefly, or for the time
  /// that a distant node needs.
  stragglers_briefly,
  /// It makes that brief wait even if the result is certain to be no.
  all_briefly,
};

/// Sends one `store_request` to the nodes in parallel, and counts their results. It lives until the
/// last is in, which may be long after the decision.
class quorum_request final : public indexed, public cached_object {
 public:
  struct parameters {
    store_request request;
    clock::time_point deadline;
    wait_for wait = wait_for::decision;
    /// 0 is all of them.
    node_set nodes = 0;
    std::function<void(const quorum_request&)> on_decision{};
    /// Called before the result is counted towards the decision.
    std::function<void(const node_result&)> on_node_result{};
    /// Whether it may still be sent again. Empty means yes.
    std::function<bool()> wanted{};
  };

  quorum_request(node_group& nodes, parameters given)
      : nodes_{nodes},
        given_{std::move(given)},
        sent_at_{nodes.now()},
        count_{static_cast<std::size_t>(std::popcount(given_.nodes))},
        several_(count_.nodes > 1 ? count_.nodes : 0) {}

  /// No callback runs inside this call.
  static void start(node_group& nodes, parameters given) {
    given.nodes = given.nodes != 0 ? given.nodes : nodes.everyone();
    auto made = std::make_unique<quorum_request>(nodes, std::move(given));
    quorum_request& self = *made;
    nodes.open_requests.add(std::move(made));
    self.send();
  }

  [[nodiscard]] const quorum_count& count() const noexcept { return count_; }

  /// No request left before this.
  [[nodiscard]] clock::time_point sent_at() const noexcept { return sent_at_; }

  template <class Function>
  void for_each_result(Function function) const {
    for (const to_node& each : per_node_) {
      if (each.result.ready) {
        function(each.result);
      }
    }
  }

  /// Whether some result that is ready passes the test.
  template <class Test>
  [[nodiscard]] bool any_result(Test test) const {
    return std::ranges::any_of(
        per_node_, [&](const to_node& each) { return each.result.ready && test(each.result); });
  }

  /// The largest integer among the answers.
  [[nodiscard]] std::uint64_t largest() const {
    std::int64_t most = 0;
    for_each_result([&](const node_result& each) { most = std::max(most, each.answer.integer); });
    return static_cast<std::uint64_t>(most);
  }

  /// Why it was not granted, for when that is not simply that nodes said no.
  [[nodiscard]] failure cause() const {
    if (per_node_.size() == 1) {
      return per_node_.front().result.error.value_or(failure{});
    }
    failure all{.text = "only " + std::to_string(count_.yes) + " of " +
                        std::to_string(count_.nodes) + " nodes agreed"};
    if (count_.yes >= count_.majority()) {
      all.text += ", and " + std::to_string(count_.recently_restarted) +
                  " of them started less than the longest ttl ago; wait, or see restart_guard";
    }
    for_each_result([&](const node_result& each) {
      if (each.error) {
        all.code = all.transient() ? each.error->code : all.code;
        all.text += "; " + nodes_.health[each.node].address + ": " + each.error->text;
      }
    });
    return all;
  }

 private:
  struct to_node final : node_request {
    quorum_request* whole = nullptr;
    using node_request::start;
    [[nodiscard]] bool wanted() const override {
      return !whole->given_.wanted || whole->given_.wanted();
    }
    void on_result() override { whole->on_node_result(result); }
  };

  void send() {
    node_set left = given_.nodes;
    store_request& asked = given_.request;
    for (to_node& each : per_node_) {
      each.whole = this;
      each.result.node = static_cast<std::size_t>(std::countr_zero(left));
      left &= left - 1;
      each.start(nodes_, asked, left == 0 ? std::move(asked.commands) : asked.commands,
                 given_.deadline);
    }
  }

  void on_node_result(const node_result& result) {
    count_.yes += result.yes() ? 1U : 0U;
    count_.recently_restarted += result.yes() && result.recently_restarted ? 1U : 0U;
    count_.no += result.no() ? 1U : 0U;
    count_.failed += result.error ? 1U : 0U;
    if (given_.on_node_result) {
      given_.on_node_result(result);
    }
    if (given_.on_decision) {
      decide_or_wait();
    }
    if (count_.pending() == 0) {
      nodes_.open_requests.remove(*this);  // Destroys this.
    }
  }

  void decide_or_wait() {
    const bool wants_remaining_replies = given_.wait == wait_for::all_briefly && count_.denied() &&
                                         !count_.majority_unreachable() && count_.pending() > 0;
    if (count_.decided() && !wants_remaining_replies) {
      decide();
      return;
    }
    if (given_.wait == wait_for::decision || !count_.majority_replied() || count_.no == 0) {
      return;
    }
    const auto now = nodes_.now();
    const auto may_still_reply = [&](const to_node& each) {
      return !each.result.ready && !nodes_.health[each.result.node].probably_down(now);
    };
    if (std::ranges::none_of(per_node_, may_still_reply)) {
      decide();
    } else if (straggler_limit_.due() == never) {
      auto wait = std::max<clock::duration>(4 * (now - sent_at_), std::chrono::milliseconds{50});
      for (const to_node& each : per_node_) {
        if (may_still_reply(each) && !count_.denied()) {
          wait = std::max(wait, nodes_.health[each.result.node].time_to_answer());
        }
      }
      nodes_.loop.set(straggler_limit_, std::min(now + wait, given_.deadline),
                      [this] { decide(); });
    }
  }

  void decide() {
    straggler_limit_.cancel();
    std::exchange(given_.on_decision, nullptr)(*this);
  }

  node_group& nodes_;
  parameters given_;
  clock::time_point sent_at_;
  quorum_count count_;
  to_node single_;  // Spares the usual case an allocation.
  std::vector<to_node> several_;
  std::span<to_node> per_node_ = several_.empty() ? std::span{&single_, 1} : std::span{several_};
  timer straggler_limit_;
};

}  // namespace redlatch::detail
