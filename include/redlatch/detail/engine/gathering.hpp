#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/core/gather.hpp>
#include <redlatch/detail/engine/parts.hpp>
#include <redlatch/detail/kinds/mutex.hpp>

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
    const std::size_t count = spec_->keys().size();
    for (gather_plan plan;;) {
      const std::size_t busy = take_all();
      drop_stones();
      if (busy == count || !waits_ || ended()) {
        return std::move(result_);
      }
      plan.blocked_at(busy);
      if (!lay_stones(plan) && ended()) {
        drop_stones();
        return std::move(result_);
      }
    }
  }

 private:
  [[nodiscard]] clock::duration left() const { return time_until(deadline_, engine_.core.now()); }

  [[nodiscard]] bool ended() const {
    return final_ || stop_.stop_requested() || left() == clock::duration::zero();
  }

  bool lay_stones(const gather_plan& plan) {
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
    engine_.acquire(stone, patience, stop_, [&](outcome result) {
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
    auto held = engine_.core.loop.lock();
    for (const hold_ptr& each : std::exchange(stones_, {})) {
      engine_.book.take_lease(*each);
      engine_.book.settle(each);
    }
    engine_.core.loop.leave(held);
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
    const auto io_deadline = engine_.core.io_deadline();
    limit_ = waits_ ? std::min(io_deadline, std::max(deadline_, started_ + first_attempt_time))
                    : io_deadline;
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
    if ((spec_->fenced && !fetch_fence(of)) || !of->term.stands(engine_.core.now())) {
      result_.trouble = result_.trouble.value_or(failure{errc::unavailable, "it was lost at once"});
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
    std::optional<std::size_t> busy;
    context& core = engine_.core;
    engine_.await([&](auto done) {
      of = of ? of : core.new_hold(spec_);
      const auto hear = [&, done](const ballot& votes) {
        attempt result = attempt::read(votes, *of, core.now());
        if (!result.won) {
          busy = group[busy_index(votes) % group.size()];
          final_ = result.trouble && !(result.trouble->transient() && core.ever_reached());
          result_.trouble = std::move(result.trouble);
        }
        done();
      };
      ballot::start(core, {.question = core.make.take_all(*of, keys, stones_),
                           .deadline = limit_,
                           .subject = of,
                           .wait = hearing::brisk,
                           .on_decision = hear});
    });
    return busy;
  }

  static std::size_t busy_index(const ballot& votes) {
    std::int64_t index = 0;
    votes.for_each_vote([&](const vote& each) { index = std::max(index, each.field(0)); });
    return static_cast<std::size_t>(index);
  }

  bool fetch_fence(const hold_ptr& of) {
    bool fenced = false;
    engine_.await([&](auto done) {
      fencing::start(engine_.core, of, 0, [&, done](const verdict& result) {
        fenced = result.stands;
        final_ = result.trouble && !result.trouble->transient();
        result_.trouble = result.trouble;
        done();
      });
    });
    return fenced;
  }

  void give_back(const hold_ptr& of) {
    engine_.await([&](auto done) { engine_.cleanup.abandon(of, done); });
  }

  parts& engine_;
  spec_ptr spec_;
  std::stop_token stop_;
  clock::time_point started_;
  clock::time_point deadline_;
  clock::time_point limit_{};
  bool waits_;
  std::vector<hold_ptr> stones_;
  outcome result_;
  bool split_ = false;  // A slot is migrating, so each key must go alone.
  bool final_ = false;  // `result_` holds an error that waiting will not mend.
};

}  // namespace redlatch::detail
