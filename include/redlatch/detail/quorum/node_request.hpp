#pragma once

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/quorum/node_result.hpp>
#include <redlatch/detail/quorum/restart_guard.hpp>
#include <redlatch/detail/util/redis_error.hpp>

namespace redlatch::detail {

/// Gets one node's result for a `store_request`. It adds the `INFO` and `WAIT` that the request
/// needs, and sends it again when the node lacks the script or is full, the link broke or a slot
/// is migrating.
class node_request : public pending_request {
 public:
  node_result result;

 protected:
  void start(node_group& nodes, const store_request& asked, std::vector<command> first,
             clock::time_point limit) {
    nodes_ = &nodes;
    asked_ = &asked;
    deadline = limit;
    slot = asked.slot;
    leaves_token = asked.leaves_token;
    removes_late_token = asked.removes_late_token;
    answer_time = asked.answer_time.value_or(nodes.options.io_timeout);
    commands = std::move(first);
    own_commands_ = commands.size();
    if (asked.code != nullptr && (asked.use_eval || !has(asked.code->loaded_on, result.node))) {
      asked.code->loaded_on |= only(result.node);
      use_eval();
    }
    send();
  }

  /// Whether sending again is still wanted.
  [[nodiscard]] virtual bool wanted() const = 0;
  /// `result` is ready. This may destroy the request.
  virtual void on_result() = 0;

 private:
  enum class state : std::uint8_t { created, sent, pausing, finished };

  // What is queued for a Redlock node that is down stays below this.
  static constexpr std::size_t backlog_limit = 1024;
  static constexpr std::chrono::milliseconds retry_pause{5};
  static constexpr int most_resends = 3;

  [[nodiscard]] node_health& health() const { return nodes_->health[result.node]; }
  [[nodiscard]] const store_request& form() const { return oom_form_ ? *oom_form_ : *asked_; }
  [[nodiscard]] bool needs_info() const { return asked_->creates_holder && nodes_->is_redlock(); }
  [[nodiscard]] bool needs_replicas() const {
    return asked_->replicated && nodes_->options.min_replicas > 0;
  }

  // A backlog grows without end only while the other nodes decide. If most nodes are silent, this
  // process is probably the slow one, and a refusal would turn its load into errors.
  [[nodiscard]] bool is_left_behind() const {
    const auto is_up = [this](const node_health& node) { return !node.probably_down(sent_at_); };
    return !is_up(health()) && nodes_->majority(is_up);
  }

  void use_eval() {
    commands[0][0] = "EVAL";
    commands[0][1] = asked_->code->source;
  }

  // It gets half of the time that is left, so that a count of replicas arrives rather than nothing.
  void add_wait() {
    using std::chrono::milliseconds;
    const auto half = std::chrono::duration_cast<milliseconds>((deadline - sent_at_) / 2);
    command wait{"WAIT", std::to_string(nodes_->options.min_replicas),
                 std::to_string(std::max(half, milliseconds{1}).count())};
    if (!asked_->follow_up) {
      commands.push_back(std::move(wait));
      return;
    }
    follow_up = [writes = form().follow_up, wait = std::move(wait)](std::span<const reply> read) {
      std::vector<command> rest = writes(read);
      rest.push_back(wait);
      return rest;
    };
  }

  void send() {
    assert(state_ != state::finished);
    state_ = state::sent;
    sent_at_ = nodes_->now();
    node_health& node = health();
    commands.resize(own_commands_);
    replies.clear();
    follow_up = form().follow_up;
    with_info_ = needs_info() && node.link == 0;
    if (with_info_) {
      commands.push_back({"INFO", "server"});
    }
    if (needs_replicas()) {
      add_wait();
    }
    const bool backlog_is_full =
        nodes_->is_redlock() && node.open >= backlog_limit && is_left_behind();
    node.on_sent(sent_at_);
    if (backlog_is_full) {
      replies.push_back({.text = "too many requests are waiting for it"});
      nodes_->loop.post([this] { on_replies(); });
    } else {
      nodes_->loop.submit(result.node, *this);
    }
  }

  void on_replies() final {
    assert(state_ == state::sent);
    const auto now = nodes_->now();
    for (reply& each : replies) {
      // A proxy may have passed the command on before it lost its server.
      if (each.type == reply_type::error && kind_of_error(each.text) == error_kind::proxy_failure) {
        result.failed_behind_proxy = true;
        each = {.type = reply_type::unknown, .text = printable(each.text)};
      }
    }
    const auto missing = std::ranges::find_if_not(replies, &reply::answered);
    bool key_changed = false;
    if (missing != replies.end()) {
      health().on_failed(deployment_answered);
      const bool began = missing != replies.begin();
      result.answer = std::move(*missing);
      result.answer.type = began ? reply_type::unknown : result.answer.type;
    } else {
      health().on_answered(sent_at_, now);
      take_info(now);
      key_changed = !read_answer();
    }
    result.may_have_run =
        result.may_have_run || result.answer.type == reply_type::unknown || uptime_unknown();
    result.met_migration = result.met_migration || followed_ask || refused_for_migration();
    const bool goes_on = now < deadline && wanted() && (key_changed ? pause(now) : send_again(now));
    if (!goes_on) {
      finish();
    }
  }

  void take_info(clock::time_point now) {
    uptime_settled_ = false;
    if (with_info_) {
      const auto info = replies.begin() + static_cast<std::ptrdiff_t>(own_commands_);
      // A node that is busy has not denied its uptime, so it is asked again.
      const bool busy =
          info->type == reply_type::error && kind_of_error(info->text) == error_kind::not_ready;
      health().read_info(info->text, busy ? 0 : link, now);
      uptime_settled_ = !busy || !nodes_->options.restart_guard;
      replies.erase(info);
    } else if (health().link != link) {
      health().link = 0;
    }
  }

  // False if a watched key changed, so that there is no answer.
  bool read_answer() {
    std::optional<reply> answer =
        form().read_answer ? form().read_answer(replies) : std::move(replies.front());
    const bool found = answer.has_value();
    result.answer =
        found ? std::move(*answer) : reply{.text = "the key changed under the transaction"};
    return found;
  }

  // The link changed under a request that went without INFO, or the node was too busy for that.
  [[nodiscard]] bool uptime_unknown() const {
    return needs_info() && result.answer_is_yes() && !uptime_settled_ && health().link == 0;
  }

  [[nodiscard]] bool refused_for_migration() const {
    return result.answer.type == reply_type::error && is_migration_error(result.answer.text);
  }

  // Returns whether it did.
  bool send_again(clock::time_point now) {
    if (refused_for_migration()) {
      return retry_during_migration(now);
    }
    const reply& answer = result.answer;
    const bool rejected = answer.type == reply_type::error;
    if (rejected && asked_->code != nullptr && has_code(answer.text, "NOSCRIPT")) {
      use_eval();
    } else if (rejected && asked_->when_full && !oom_form_ && has_code(answer.text, "OOM")) {
      oom_form_ = std::make_unique<const store_request>(asked_->when_full());
    } else {
      const bool cut = answer.type == reply_type::unknown && answer.cause == errc::unavailable;
      if (!asked_->idempotent || !(cut || uptime_unknown())) {
        return false;
      }
    }
    if (++resends_ > most_resends) {
      return false;
    }
    send();
    return true;
  }

  bool retry_during_migration(clock::time_point now) {
    // Unlike TRYAGAIN, the other form of this error stops a script part of the way through.
    result.may_have_run = result.may_have_run || !has_code(result.answer.text, "TRYAGAIN");
    command& words = commands[0];
    if (asked_->during_migration == on_migration::first_key && words[2] != "1") {
      words.erase(words.begin() + 4, words.begin() + 3 + parse_integer(words[2]).value_or(1));
      words[2] = std::to_string(1);
      result.ran_on_first_key = true;
      send();
      return true;
    }
    return asked_->during_migration != on_migration::fail && pause(now);
  }

  // Sends again after a moment. False if there is no time for that.
  bool pause(clock::time_point now) {
    if (now + 2 * retry_pause >= deadline) {
      return false;
    }
    state_ = state::pausing;
    nodes_->loop.set(pause_, now + retry_pause, [this] { wanted() ? send() : finish(); });
    return true;
  }

  void finish() {
    state_ = state::finished;
    result.error = evaluate_answer();
    result.ready = true;
    const bool may_be_queued = asked_->may_enqueue && !result.ran_on_first_key;
    const bool harmless =
        result.answer.type == reply_type::not_sent || (result.no() && !may_be_queued);
    result.may_have_stored = result.may_have_run || !harmless;
    nodes_->store().recycle(std::move(commands));
    on_result();
  }

  std::optional<failure> evaluate_answer() {
    const reply& answer = result.answer;
    if (!answer.answered()) {
      // The message names the node already.
      const std::string named = health().address + ": ";
      return failure{answer.cause,
                     answer.text.substr(answer.text.starts_with(named) ? named.size() : 0)};
    }
    if (answer.type == reply_type::error) {
      // Either error shows that the server has slots, whatever the URL says.
      if (has_code(answer.text, "CROSSSLOT") || refused_for_migration()) {
        nodes_->grouping = std::max(nodes_->grouping, key_grouping::same_slot);
      }
      health().write_unconfirmed = health().write_unconfirmed || needs_replicas();
      return classify_error(answer.text);
    }
    if (needs_replicas()) {
      auto too_few = check_replicas(replies.back());
      health().write_unconfirmed = too_few.has_value();
      if (too_few && (result.answer_is_yes() || asked_->batched)) {
        return too_few;
      }
    }
    if (uptime_unknown()) {
      return failure{errc::unavailable, "it reconnected during the request, or was busy"};
    }
    return result.answer_is_yes() && needs_info() ? check_node_identity(*nodes_, result)
                                                  : std::nullopt;
  }

  [[nodiscard]] std::optional<failure> check_replicas(const reply& count) const {
    const int wanted_count = nodes_->options.min_replicas;
    if (count.type == reply_type::error) {
      return classify_error(count.text);
    }
    if (count.integer >= wanted_count) {
      return std::nullopt;
    }
    return failure{errc::unavailable, "only " + std::to_string(count.integer) + " of the " +
                                          std::to_string(wanted_count) +
                                          " replicas that min_replicas asks for confirmed"};
  }

  node_group* nodes_ = nullptr;
  const store_request* asked_ = nullptr;
  std::unique_ptr<const store_request> oom_form_;  // Once the node has answered `OOM`.
  clock::time_point sent_at_{};
  timer pause_;
  std::size_t own_commands_ = 0;
  int resends_ = 0;
  state state_ = state::created;
  bool with_info_ = false;       // The latest sending has an `INFO`.
  bool uptime_settled_ = false;  // That gave the uptime, or asking again would not help.
};

}  // namespace redlatch::detail
