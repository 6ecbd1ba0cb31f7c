#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include <redlatch/detail/quorum/node_group.hpp>
#include <redlatch/detail/store/transaction_store.hpp>
#include <redlatch/detail/util/redis_error.hpp>

namespace redlatch::detail {

/// One node's answer to a call.
struct vote {
  std::size_t node = 0;
  reply answer{};
  /// Why the answer does not count, if it does not.
  std::optional<failure> trouble{};
  /// The node restarted so lately that it may have forgotten a holder.
  bool young = false;
  /// A request on the way got no answer, and so may have run.
  bool doubt = false;
  bool cast = false;

  [[nodiscard]] bool affirms() const noexcept {
    return answer.type == reply_type::integer || answer.type == reply_type::string;
  }
  [[nodiscard]] bool yes() const noexcept { return cast && !trouble && affirms(); }
  [[nodiscard]] bool no() const noexcept { return cast && !trouble && !affirms(); }

  /// An integer of an array answer, or 0.
  [[nodiscard]] std::int64_t field(std::size_t index) const noexcept {
    return index < answer.elements.size() ? answer.elements[index].integer : 0;
  }
};

/// Gets one node's vote on a call. It adds the `INFO` and `WAIT` that the call needs, and sends it
/// again when the node lacks the script, the link broke or a slot is on the move.
class exchange : public errand {
 public:
  vote result;

 protected:
  void begin(context& engine, const call& question, command words, clock::time_point limit) {
    engine_ = &engine;
    question_ = &question;
    deadline = limit;
    slot = question.slot;
    commands.push_back(std::move(words));
    if (question.code != nullptr && !has(question.code->taught, result.node)) {
      question.code->taught |= only(result.node);
      spell_out();
    }
    send();
  }

  /// Whether sending again is still wanted.
  [[nodiscard]] virtual bool wanted() const = 0;
  /// `result` is ready. This may destroy the exchange.
  virtual void voted() = 0;

 private:
  // What is queued for a node that is down stays below this.
  static constexpr std::size_t backlog_limit = 1024;
  static constexpr std::chrono::milliseconds split_pause{5};

  [[nodiscard]] node_record& record() const { return engine_->records[result.node]; }

  [[nodiscard]] bool needs_info() const { return question_->grants && engine_->is_quorum(); }

  [[nodiscard]] bool needs_replicas() const {
    return question_->replicated && engine_->options.min_replicas > 0;
  }

  void spell_out() {
    commands[0][0] = "EVAL";
    commands[0][1] = question_->code->source;
  }

  // Half of the time that is left, so that a count of replicas arrives rather than nothing.
  [[nodiscard]] command wait_command(clock::time_point now) const {
    using std::chrono::milliseconds;
    const auto half = std::chrono::duration_cast<milliseconds>((deadline - now) / 2);
    return {"WAIT", std::to_string(engine_->options.min_replicas),
            std::to_string(std::max(half, milliseconds{1}).count())};
  }

  void send() {
    const auto now = engine_->now();
    node_record& node = record();
    commands.resize(1);
    replies.clear();
    if (question_->decide) {
      transactions::open(*this, *question_, needs_replicas() ? wait_command(now) : command{});
    }
    info_at_ = needs_info() && node.link == 0 ? commands.size() : 0;
    if (info_at_ != 0) {
      commands.push_back({"INFO", "server"});
    }
    if (needs_replicas() && !question_->decide) {
      commands.push_back(wait_command(now));
    }
    const bool full = engine_->is_quorum() && node.open >= backlog_limit && node.suspect(now);
    if (node.open++ == 0) {
      node.silent_since = now;
    }
    if (full) {
      replies.push_back({.text = "too many requests are waiting for it"});
      engine_->loop.bounce(*this);
    } else {
      engine_->loop.submit(result.node, *this);
    }
  }

  void finished() final {
    const auto now = engine_->now();
    const auto missing = std::ranges::find_if_not(replies, &reply::answered);
    node_record& node = record();
    --node.open;
    node.failed = missing != replies.end();
    if (node.failed) {
      const bool began = missing != replies.begin();
      result.answer = std::move(*missing);
      result.answer.type = began ? reply_type::unknown : result.answer.type;
    } else {
      node.ever_answered = true;
      node.silent_since = now;
      result.answer =
          question_->decide ? transactions::conclude(*this, *question_) : std::move(replies[0]);
      read_info(now);
    }
    result.doubt = result.doubt || result.answer.type == reply_type::unknown || undated();
    if (now < deadline && wanted() && try_again(now)) {
      return;
    }
    result.trouble = judge(now);
    result.cast = true;
    voted();
  }

  void read_info(clock::time_point now) {
    if (info_at_ != 0) {
      record().read_info(replies[info_at_].text, link, now);
    } else if (record().link != link) {
      record().link = 0;
    }
  }

  // The link changed under a request that went without INFO.
  [[nodiscard]] bool undated() const {
    return needs_info() && result.affirms() && info_at_ == 0 && record().link == 0;
  }

  bool try_again(clock::time_point now) {
    const reply& answer = result.answer;
    const bool rejected = answer.type == reply_type::error;
    if (rejected && is_split(answer.text)) {
      return get_round_split(now);
    }
    if (rejected && question_->code != nullptr && has_code(answer.text, "NOSCRIPT")) {
      spell_out();
    } else {
      const bool cut = answer.type == reply_type::unknown && answer.cause == errc::unavailable;
      if (!question_->repeatable || !(cut || undated())) {
        return false;
      }
    }
    if (++resends_ > 3) {
      return false;
    }
    send();
    return true;
  }

  bool get_round_split(clock::time_point now) {
    // Unlike TRYAGAIN, the other form of this error stops a script part of the way through.
    result.doubt = result.doubt || !has_code(result.answer.text, "TRYAGAIN");
    command& words = commands[0];
    if (question_->on_split == when_split::first_key && words[2] != "1") {
      words.erase(words.begin() + 4, words.begin() + 3 + parse_integer(words[2]).value_or(1));
      words[2] = std::to_string(1);
      send();
      return true;
    }
    if (question_->on_split == when_split::fail || now + 2 * split_pause >= deadline) {
      return false;
    }
    engine_->loop.set(pause_, now + split_pause, [this] {
      if (wanted()) {
        send();
        return;
      }
      result.trouble = explain(result.answer.text);
      result.cast = true;
      voted();
    });
    return true;
  }

  std::optional<failure> judge(clock::time_point now) {
    const reply& answer = result.answer;
    if (!answer.answered()) {
      // The message names the node already.
      const std::string named = record().address + ": ";
      return failure{answer.cause,
                     answer.text.substr(answer.text.starts_with(named) ? named.size() : 0)};
    }
    if (answer.type == reply_type::error) {
      return explain(answer.text);
    }
    if ((result.affirms() || question_->batched) && needs_replicas()) {
      const reply& count = replies.back();
      if (count.type == reply_type::error) {
        return explain(count.text);
      }
      if (count.integer < engine_->options.min_replicas) {
        return failure{errc::unavailable, "only " + std::to_string(count.integer) + " of the " +
                                              std::to_string(engine_->options.min_replicas) +
                                              " replicas that min_replicas asks for confirmed"};
      }
    }
    return result.affirms() && needs_info() ? judge_identity(now) : std::nullopt;
  }

  std::optional<failure> judge_identity(clock::time_point now) {
    const node_record& node = record();
    if (undated()) {
      return failure{errc::unavailable, "it reconnected during the request"};
    }
    for (const node_record& other : engine_->records) {
      if (&other != &node && !node.run_id.empty() && other.run_id == node.run_id) {
        return failure{errc::invalid_argument, "it is the same server as " + other.address +
                                                   "; Redlock needs independent servers"};
      }
    }
    if (!engine_->options.restart_guard) {
      return std::nullopt;
    }
    if (!node.started) {
      record().link = 0;
      return failure{errc::permission,
                     "INFO did not give its uptime; allow INFO, or set restart_guard=false"};
    }
    result.young = now - *node.started < engine_->longest_ttl + drift(engine_->longest_ttl);
    return std::nullopt;
  }

  context* engine_ = nullptr;
  const call* question_ = nullptr;
  timer pause_;
  std::size_t info_at_ = 0;
  int resends_ = 0;
};

}  // namespace redlatch::detail
