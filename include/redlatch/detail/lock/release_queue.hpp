#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/quorum/quorum_request.hpp>
#include <redlatch/lease.hpp>

namespace redlatch::detail {

/// Takes tokens off the nodes. What a node fails to confirm is kept, and sent again until it does.
class releases {
 public:
  using listener = std::function<void(release_result, const failure&)>;

  struct manner {
    /// Leaves the hold standing until then.
    clock::time_point keep_until{};
    /// No key of the hold can last beyond this, unless a lost request runs late.
    clock::time_point expires{};
    /// Serves no waiter.
    bool quiet = false;
  };

  explicit releases(context& engine) : engine_{engine}, backlogs_(engine.size()) {}

  /// Whether the token can be anywhere.
  static bool needed(const hold& of) noexcept { return of.reached != 0 || of.landing > 0; }

  /// Retires the token and releases it everywhere.
  void start(const hold_ptr& of, manner how, listener on_done = {}) {
    of->retired = true;
    const auto now = engine_.now();
    how.expires = std::max(how.expires, now + of->spec->ttl);
    const auto keys = of->spec->keys();
    const std::size_t step = engine_.sharded ? 1 : keys.size();
    const auto whole = std::make_shared<release>(of, how, std::move(on_done), keys.size() / step);
    for (std::size_t first = 0; first < keys.size(); first += step) {
      const leftover part{whole, keys.subspan(first, step)};
      ballot::start(engine_, {.question = call_for(part, now),
                              .deadline = now + engine_.options.io_timeout,
                              .wait = hearing::brisk,
                              .on_decision = [whole](const ballot& votes) { whole->hear(votes); },
                              .on_vote = [this, part](const vote& cast) { follow(part, cast); }});
    }
  }

  /// A listener that calls `then` when it hears, or after a moment if that comes first.
  [[nodiscard]] auto briefly(std::function<void()> then) {
    const auto limit = std::make_shared<timer>();
    engine_.loop.set(*limit, engine_.now() + cleanup_time, std::move(then));
    return [limit](const auto&...) {
      if (limit->due() != never) {
        limit->fire();
      }
    };
  }

  /// Releases a token that never became a hold. Calls `then`, perhaps at once, when it has left no
  /// trace or when that is taking too long.
  void abandon(const hold_ptr& of, std::function<void()> then) {
    of->retired = true;
    if (!needed(*of)) {
      then();
      return;
    }
    start(of, {}, briefly(std::move(then)));
  }

  /// Gives everything that is kept one more try, now.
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
  static constexpr std::chrono::milliseconds cleanup_time{20};
  // An acquire that got no answer may be overtaken by its release, which is thus sent once more.
  static constexpr std::chrono::seconds echo_delay{1};

  struct release {
    release(hold_ptr held, manner given, listener listens, std::size_t parts)
        : of{std::move(held)}, how{given}, on_done{std::move(listens)}, parts_open{parts} {}

    void hear(const ballot& votes) {
      tally count = votes.count();
      // After a request that got no answer, "not held" is what success looks like.
      votes.for_each_vote([&](const vote& each) {
        count.no -= each.no() && each.doubt ? 1U : 0U;
        count.yes += each.no() && each.doubt ? 1U : 0U;
      });
      if (count.refused()) {
        result = release_result::lost;
      } else if (!count.heard() && result != release_result::lost) {
        result = release_result::unconfirmed;
        why = votes.why();
      }
      if (--parts_open == 0 && on_done) {
        std::exchange(on_done, nullptr)(result, why);
      }
    }

    hold_ptr of;
    manner how;
    listener on_done;
    std::size_t parts_open;
    release_result result = release_result::released;
    failure why;
  };

  struct leftover {
    std::shared_ptr<release> whole;
    std::span<const std::string> keys;
    bool echo = false;
  };

  struct backlog {
    std::deque<leftover> waiting;
    std::deque<std::pair<clock::time_point, leftover>> echoes;
    timer retry;
    timer next_echo;
    std::size_t in_flight = 0;
    /// How many to send at once. It starts small, so as not to swamp a node that is struggling.
    std::size_t window = least_window;
  };

  call call_for(const leftover& part, clock::time_point now) {
    const manner& how = part.whole->how;
    const auto keep = std::chrono::ceil<std::chrono::milliseconds>(time_until(how.keep_until, now));
    return engine_.make.release(*part.whole->of, part.keys, keep, how.quiet);
  }

  [[nodiscard]] bool still_needed(const leftover& part, std::size_t node) const {
    const hold& of = *part.whole->of;
    return of.landing > 0 || has(of.doubted, node) ||
           (has(of.reached, node) && engine_.now() < part.whole->how.expires);
  }

  void follow(const leftover& part, const vote& cast) {
    backlog& kept = backlogs_[cast.node];
    kept.window = cast.trouble ? least_window : kept.window;
    const bool again = cast.trouble
                           ? cast.trouble->transient() || cast.trouble->code == errc::out_of_memory
                           : !part.echo && has(part.whole->of->doubted, cast.node);
    if (!again || !still_needed(part, cast.node) ||
        kept.waiting.size() + kept.echoes.size() >= backlog_limit) {
      return;
    }
    if (cast.trouble) {
      kept.waiting.push_back(part);
    } else {
      kept.echoes.emplace_back(engine_.now() + echo_delay, leftover{part.whole, part.keys, true});
    }
    plan(cast.node);
  }

  void plan(std::size_t node) {
    backlog& kept = backlogs_[node];
    if (!kept.waiting.empty() && kept.in_flight == 0 && kept.retry.due() == never) {
      engine_.loop.set(kept.retry, engine_.now() + retry_pause,
                       [this, node] { resend(node, backlogs_[node].window); });
    }
    if (!kept.echoes.empty() && kept.next_echo.due() == never) {
      engine_.loop.set(kept.next_echo, kept.echoes.front().first, [this, node] { echo(node); });
    }
  }

  void echo(std::size_t node) {
    backlog& kept = backlogs_[node];
    const auto now = engine_.now();
    for (; !kept.echoes.empty() && kept.echoes.front().first <= now; kept.echoes.pop_front()) {
      kept.waiting.push_back(std::move(kept.echoes.front().second));
    }
    plan(node);
  }

  void resend(std::size_t node, std::size_t most) {
    backlog& kept = backlogs_[node];
    const auto now = engine_.now();
    for (; !kept.waiting.empty() && kept.in_flight < most; kept.waiting.pop_front()) {
      const leftover& part = kept.waiting.front();
      if (still_needed(part, node)) {
        ++kept.in_flight;
        call question = call_for(part, now);
        question.repeatable = false;  // The backlog repeats it, at its own pace.
        ballot::start(engine_, {.question = std::move(question),
                                .deadline = now + engine_.options.io_timeout,
                                .nodes = only(node),
                                .on_vote = [this, part](const vote& cast) {
                                  backlog& same = backlogs_[cast.node];
                                  --same.in_flight;
                                  same.window = std::min(same.window + 1, most_window);
                                  follow(part, cast);
                                  plan(cast.node);
                                }});
      }
    }
  }

  context& engine_;
  std::vector<backlog> backlogs_;
};

}  // namespace redlatch::detail
