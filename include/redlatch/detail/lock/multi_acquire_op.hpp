#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/api/lock_order_plan.hpp>
#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/store/mutex.hpp>

namespace redlatch::detail {

/// Acquires several names under one token. It takes each group of keys that share a server or slot
/// in one script, in a fixed order. While a name is busy it waits for that one as a plain mutex
/// would, and the next script takes that stepping stone over.
class gathering {
 public:
  gathering(parts& engine, spec_ptr spec, clock::duration patience, std::stop_token stop)
      : engine_{engine},
        spec_{std::move(spec)},
        stop_{std::move(stop)},
        started_{engine.core.now()},
        deadline_{deadline_after(started_, patience)},
        waits_{patience > clock::duration::zero()} {}

  /// Blocks. What it wins has not been begun.
  outcome run() {
    lock_order_plan plan;
    for (auto busy = take_all(); !result_.won && !ended(); busy = take_all()) {
      drop_stones();
      // Waiting for a name that is out of reach, with nothing held, rides out its outage.
      const bool ready = result_.trouble ? wait_for(busy, left(), true) : lay_stones(plan, busy);
      if (!ready && ended()) {
        break;
      }
    }
    drop_stones();
    if (stop_.stop_requested()) {
      result_.trouble.reset();
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] clock::duration left() const { return time_until(deadline_, engine_.core.now()); }

  [[nodiscard]] bool ended() const {
    return final_ || stop_.stop_requested() || left() == clock::duration::zero();
  }

  bool lay_stones(lock_order_plan& plan, std::size_t busy) {
    plan.blocked_at(busy);
    if (!wait_for(plan.first(), left(), true)) {
      return false;
    }
    const bool patient = plan.grace() > clock::duration::zero();
    for (std::size_t index = 1; patient && index < spec_->keys().size(); ++index) {
      if (ended() || !wait_for(index, std::min(plan.grace(), left()), false)) {
        return false;
      }
    }
    return true;
  }

  bool wait_for(std::size_t index, clock::duration patience, bool decisive) {
    auto stone = std::make_shared<lock_spec>();
    stone->of = &kinds::mutex;
    stone->key = spec_->keys()[index];
    stone->ttl = spec_->ttl;
    stone->renewed_for = forever;
    stone->retry = spec_->retry;
    const std::size_t before = stones_.size();
    engine_.acquire(
        stone, patience, stop_, [] { return true; },
        [&](outcome result) {
          if (result.won) {
            engine_.book.begin(result.won, started_, keeper::lease, {});
            stones_.push_back(std::move(result.won));
          }
          final_ = result.trouble && (decisive || !result.trouble->transient());
          result_.trouble = std::move(result.trouble);
        });
    return stones_.size() > before;
  }

  void drop_stones() {
    if (stones_.empty()) {
      return;
    }
    engine_.locked([this] {
      for (const hold_ptr& each : std::exchange(stones_, {})) {
        engine_.book.take_lease(*each);
        engine_.book.settle(each);
      }
    });
  }

  // The indexes of the keys, in groups that one script can take.
  [[nodiscard]] std::vector<std::vector<std::size_t>> groups() const {
    std::vector<std::vector<std::size_t>> all;
    std::map<int, std::size_t> by_slot;
    for (std::size_t index = 0; index < spec_->keys().size(); ++index) {
      const int slot =
          split_ ? static_cast<int>(index) : engine_.core.make.slot(spec_->keys()[index]);
      const std::size_t group = by_slot.try_emplace(slot, all.size()).first->second;
      all.resize(std::max(all.size(), group + 1));
      all[group].push_back(index);
    }
    return all;
  }

  // Returns the index of a name that it could not take, or the count if it took them all.
  std::size_t take_all() {
    result_ = {};
    io_deadline_ = engine_.core.io_deadline();
    hold_ptr of;
    auto valid = never;
    for (const auto& group : groups()) {
      if (const auto busy = take(of, group)) {
        give_back(of);
        const bool again = result_.trouble && contains(result_.trouble->text, "TRYAGAIN");
        return again && !std::exchange(split_, true) ? take_all() : *busy;
      }
      valid = std::min(valid, of->term.end());
    }
    of->term.begin(valid);
    if (!confirm(of)) {
      give_back(of);
      return 0;
    }
    result_.won = std::move(of);
    return spec_->keys().size();
  }

  std::optional<std::size_t> take(hold_ptr& of, const std::vector<std::size_t>& group) {
    std::vector<std::string> keys;
    keys.reserve(group.size());
    for (const std::size_t index : group) {
      keys.push_back(spec_->keys()[index]);
    }
    std::optional<std::size_t> busy = group.front();
    context& core = engine_.core;
    const auto hear = [&](const ballot& votes) {
      attempt result = attempt::read(votes, *of, core.now());
      busy = result.won ? std::nullopt : std::optional{group[busy_index(votes) % group.size()]};
      note(std::move(result.trouble));
    };
    step(hear, [&](const auto& listener) {
      of = of ? of : core.new_hold(spec_);
      ballot::start(core, {.question = core.make.take_all(*of, keys, stones_),
                           .deadline = io_deadline_,
                           .subject = of,
                           .wait = hearing::brisk,
                           .on_decision = listener});
    });
    return busy;
  }

  // Blocks until the listener that `start` is given has passed its answer to `hear`, or until the
  // wait ends, after which the answer is dropped.
  template <class Hear, class Start>
  void step(Hear hear, Start start) {
    const auto finish = std::make_shared<std::function<void()>>();
    const auto asked = engine_.core.now();
    timer limit;
    const auto close = [&] {
      limit.cancel();
      if (*finish) {
        std::exchange(*finish, nullptr)();
      }
    };
    const auto time_is_up = [&] {
      if (!answered_ || engine_.core.now() - asked >= first_attempt_time) {
        note(failure{errc::unavailable, "no answer came before the deadline"});
      }
      close();
    };
    const auto begin = [&](auto done) {
      *finish = done;
      const auto end = waits_ ? std::max(deadline_, started_ + first_attempt_time) : never;
      engine_.core.loop.set(limit, end, time_is_up);
      start([&, finish](const auto& answer) {
        if (*finish) {
          answered_ = true;
          hear(answer);
          close();
        }
      });
    };
    engine_.await(begin, stop_, close);
  }

  void note(std::optional<failure> trouble) {
    final_ = trouble && (!trouble->transient() || !engine_.core.ever_reached());
    result_.trouble = std::move(trouble);
  }

  static std::size_t busy_index(const ballot& votes) {
    std::int64_t index = 0;
    votes.for_each_vote([&](const vote& each) { index = std::max(index, each.field(0)); });
    return static_cast<std::size_t>(index);
  }

  // Whether the names that it has taken make a hold, with a fence if it is to have one.
  bool confirm(const hold_ptr& of) {
    bool stands = false;
    const auto hear = [&](const verdict& result) {
      stands = result.stands;
      if (!stands) {
        note(result.trouble.value_or(failure{errc::unavailable, "it was lost at once"}));
      }
    };
    step(hear, [&](const auto& listener) {
      if (spec_->fenced) {
        fencing::start(engine_.core, of, 0, listener);
      } else {
        listener(verdict{.stands = of->term.stands(engine_.core.now())});
      }
    });
    return stands;
  }

  void give_back(const hold_ptr& of) {
    engine_.await([&](auto done) { engine_.cleanup.abandon(of, done); });
  }

  parts& engine_;
  spec_ptr spec_;
  std::stop_token stop_;
  clock::time_point started_;
  clock::time_point deadline_;
  clock::time_point io_deadline_{};
  bool waits_;
  std::vector<hold_ptr> stones_;
  outcome result_;
  bool answered_ = false;
  bool split_ = false;  // A slot is migrating, so each key must go alone.
  bool final_ = false;  // `result_` holds an error that waiting will not mend.
};

}  // namespace redlatch::detail
