#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/quorum/node_request.hpp>
#include <redlatch/detail/quorum/quorum_count.hpp>

namespace redlatch::detail {

/// How long a ballot waits for nodes that have not voted.
enum class hearing : std::uint8_t {
  decisive,  ///< Until their votes can change nothing.
  brisk,     ///< The same, but only briefly once a majority has answered and some said no.
  complete,  ///< As `brisk`, and that long even if the answer is certain to be no.
};

/// Puts one call to the nodes in parallel, and counts their votes. It lives until the last is in,
/// which may be long after the decision.
class ballot {
 public:
  struct terms {
    call question;
    clock::time_point deadline;
    /// The hold whose token the call may put on a node. The call is not sent again once that token
    /// is retired, and the hold is told where it may have landed.
    hold_ptr subject{};
    hearing wait = hearing::decisive;
    /// 0 is all of them.
    node_set nodes = 0;
    std::function<void(const ballot&)> on_decision{};
    std::function<void(const vote&)> on_vote{};
    /// For a call with no subject: whether it may still be sent again.
    std::function<bool()> wanted{};
  };

  ballot(context& engine, terms given)
      : engine_{engine},
        terms_{std::move(given)},
        sent_{engine.now()},
        count_{static_cast<std::size_t>(std::popcount(terms_.nodes))},
        legs_(count_.nodes) {}

  /// Neither callback runs inside this call.
  static void start(context& engine, terms given) {
    given.nodes = given.nodes != 0 ? given.nodes : engine.everyone();
    const auto open = engine.ballots.emplace(engine.ballots.end());
    auto made = std::make_shared<ballot>(engine, std::move(given));
    ballot& self = *made;
    *open = std::move(made);
    self.listing_ = open;
    self.send();
  }

  [[nodiscard]] const tally& count() const noexcept { return count_; }

  /// No request left before this.
  [[nodiscard]] clock::time_point sent() const noexcept { return sent_; }

  template <class Function>
  void for_each_vote(Function function) const {
    for (const leg& each : legs_) {
      if (each.result.cast) {
        function(each.result);
      }
    }
  }

  /// The largest integer among the yes votes.
  [[nodiscard]] std::uint64_t largest() const {
    std::int64_t most = 0;
    for_each_vote([&](const vote& each) { most = std::max(most, each.answer.integer); });
    return static_cast<std::uint64_t>(most);
  }

  /// Why it did not carry, for when that is not simply opposition.
  [[nodiscard]] failure why() const {
    if (legs_.size() == 1) {
      return legs_.front().result.trouble.value_or(failure{});
    }
    failure all{.text = "only " + std::to_string(count_.yes) + " of " +
                        std::to_string(count_.nodes) + " nodes agreed"};
    if (count_.yes >= count_.majority()) {
      all.text += ", and " + std::to_string(count_.young) +
                  " of them started less than the longest ttl ago; wait, or see restart_guard";
    }
    for_each_vote([&](const vote& each) {
      if (each.trouble) {
        all.code = all.transient() ? each.trouble->code : all.code;
        all.text += "; " + engine_.records[each.node].address + ": " + each.trouble->text;
      }
    });
    return all;
  }

 private:
  struct leg final : exchange {
    ballot* owner = nullptr;
    using exchange::begin;
    [[nodiscard]] bool wanted() const override {
      const terms& given = owner->terms_;
      return given.subject ? !given.subject->retired : !given.wanted || given.wanted();
    }
    void voted() override { owner->hear(result); }
  };

  void send() {
    node_set left = terms_.nodes;
    call& question = terms_.question;
    if (terms_.subject) {
      terms_.subject->landing += static_cast<std::uint32_t>(legs_.size());
    }
    for (leg& each : legs_) {
      each.owner = this;
      each.result.node = static_cast<std::size_t>(std::countr_zero(left));
      left &= left - 1;
      const bool last_use = left == 0 && !question.decide;
      each.begin(engine_, question, last_use ? std::move(question.words) : question.words,
                 terms_.deadline);
    }
  }

  void hear(const vote& cast) {
    count_.yes += cast.yes() ? 1U : 0U;
    count_.young += cast.yes() && cast.young ? 1U : 0U;
    count_.no += cast.no() ? 1U : 0U;
    count_.failed += cast.trouble ? 1U : 0U;
    if (terms_.subject) {
      trace(*terms_.subject, cast);
    }
    if (terms_.on_vote) {
      terms_.on_vote(cast);
    }
    if (terms_.on_decision) {
      consider();
    }
    if (count_.pending() == 0) {
      engine_.ballots.erase(listing_);  // Destroys this.
    }
  }

  void trace(hold& subject, const vote& cast) const {
    --subject.landing;
    const bool harmless =
        cast.answer.type == reply_type::not_sent || (cast.no() && !terms_.question.queues);
    if (cast.doubt || !harmless) {
      subject.reached |= only(cast.node);
    }
    // A token that landed long after its release began outlasts the time that release allows.
    const bool late = subject.retired && !harmless && engine_.now() - sent_ > subject.spec->ttl / 2;
    subject.doubted |= cast.doubt || late ? only(cast.node) : 0;
  }

  void consider() {
    const bool curious = terms_.wait == hearing::complete && count_.refused() &&
                         !count_.hopeless() && count_.pending() > 0;
    if (count_.settled() && !curious) {
      decide();
      return;
    }
    if (terms_.wait == hearing::decisive || !count_.heard() || count_.no == 0) {
      return;
    }
    const auto now = engine_.now();
    const auto hopeful = [&](const leg& each) {
      return !each.result.cast && !engine_.records[each.result.node].suspect(now);
    };
    if (std::ranges::none_of(legs_, hopeful)) {
      decide();
    } else if (grace_.due() == never) {
      const auto grace =
          std::max<clock::duration>(4 * (now - sent_), std::chrono::milliseconds{50});
      engine_.loop.set(grace_, now + grace, [this] { decide(); });
    }
  }

  void decide() {
    grace_.cancel();
    std::exchange(terms_.on_decision, nullptr)(*this);
  }

  context& engine_;
  terms terms_;
  clock::time_point sent_;
  tally count_;
  std::vector<leg> legs_;
  timer grace_;
  std::list<std::shared_ptr<void>>::iterator listing_;
};

}  // namespace redlatch::detail
