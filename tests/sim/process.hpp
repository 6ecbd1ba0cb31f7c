#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <redlatch/detail/util/uuid.hpp>

#include "sim/connection.hpp"
#include "sim/engine.hpp"
#include "sim/hold_checker.hpp"

namespace redlatch::sim {

/// A hold, and the checker's record of it.
struct held {
  engine::hold_ptr hold;
  record_ptr record;
};

/// One client with a clock of its own. It takes a turn whenever something arrives or falls due.
class process final : public detail::environment {
 public:
  process(link_context links, history& past, hold_checker& checker)
      : record{links.process, {links.world.any_time(1s, 10h), draw_ppm(links.world.dice)}},
        links_{std::move(links)},
        world_{links_.world},
        past_{past},
        checker_{checker},
        client{connect(), options(), *this} {}

  process_record record;

  [[nodiscard]] clock::time_point now() const noexcept override {
    return clock::time_point{record.clock.read(world_.now())};
  }

  void fill_random(std::span<std::uint8_t> bytes) override {
    std::uint64_t bits = 0;
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      bits = at % 8 == 0 ? world_.dice.draw() : bits >> 8U;
      bytes[at] = static_cast<std::uint8_t>(bits);
    }
    if (bytes.size() == sizeof(detail::uuid)) {
      for (std::size_t at = 0; at < 4; ++at) {
        bytes[at] = static_cast<std::uint8_t>(past_.tokens.size() >> (24 - (8 * at)));
      }
      past_.tokens.push_back({&record, world_.now()});
    }
  }

  /// Runs `action` in the process's next turn, outside the engine.
  void act(std::function<void()> action) {
    actions_.push_back(std::move(action));
    wake();
  }

  void act_after(duration delay, std::function<void()> action) {
    world_.events.after(delay,
                        [this, later = std::move(action)]() mutable { act(std::move(later)); });
  }

  void wake() { wake_by(world_.now() + 1us); }

  void pause(instant until) {
    const instant from = std::max(world_.now(), record.paused_until);
    record.paused_in_all += std::max(until - from, duration{});
    record.paused_until = std::max(until, from);
    world_.incidents.disturb(just(record.number), everyone, world_.now(), until);
  }

  /// The true time at which a hold ends, if nothing renews it.
  [[nodiscard]] instant end_of(const engine::hold_ptr& hold) const {
    const duration left = client.remaining(hold);
    return left > 0s ? record.clock.when(now().time_since_epoch() + left) : world_.now();
  }

  /// Tells the checker of each change to the hold, until it is given up.
  void follow(const held& hold) { holds_.push_back(hold); }

  void check_nothing_left() const {
    std::string left = client.leftovers();
    if (std::ranges::any_of(connections_, &connection::has_subscriptions)) {
      left += " subscriptions";
    }
    if (!left.empty()) {
      throw violation{"leftover", {}, record.name() + " has no work, and still keeps" + left};
    }
  }

 private:
  /// More turns than this in a millisecond mean that it never sleeps.
  static constexpr int most_turns = 900;

  detail::node_list connect() {
    links_.wake = [this] { wake(); };
    detail::node_list nodes;
    for (std::size_t server = 0; server < world_.plan.nodes(); ++server) {
      auto made = std::make_unique<connection>(links_, server);
      connections_.push_back(made.get());
      nodes.push_back(std::move(made));
    }
    return nodes;
  }

  [[nodiscard]] client_options options() const {
    client_options own = world_.plan.client;
    own.owner = record.name();
    return own;
  }

  void wake_by(instant time) {
    if (time < next_turn_ && !record.dead) {
      next_turn_ = time;
      world_.events.at(time, [this] {
        if (next_turn_ <= world_.now() && !record.dead) {
          next_turn_ = far_future;
          take_turn();
        }
      });
    }
  }

  void take_turn() {
    if (world_.now() < record.paused_until) {
      wake_by(record.paused_until);
      return;
    }
    count_turn();
    next_turn_ = world_.now();  // What wakes it during the turn is handled in the turn.
    for (const held& each : holds_) {
      checker_.check_told(*each.record);
    }
    client.dispatch(polls_);
    do {
      observe_holds();
      for (const auto& action : std::exchange(actions_, {})) {
        action();
      }
      client.prepare(polls_);
    } while (!actions_.empty());
    observe_holds();
    next_turn_ = far_future;
    wake_by(std::max(record.clock.when(polls_.wake_at.time_since_epoch()), world_.now() + 1us));
  }

  void observe_holds() {
    std::erase_if(holds_, [](const held& each) { return each.record->given_up; });
    for (const held& each : holds_) {
      checker_.on_validity(*each.record, end_of(each.hold));
    }
  }

  void count_turn() {
    if (world_.now() > counted_since_ + 1ms) {
      counted_since_ = world_.now();
      turns_ = 0;
    }
    if (++turns_ > most_turns) {
      throw violation{"spin", {}, record.name() + " never sleeps"};
    }
  }

  link_context links_;
  world& world_;
  history& past_;
  hold_checker& checker_;
  std::vector<const connection*> connections_;

 public:
  engine client;

 private:
  std::vector<held> holds_;
  std::vector<std::function<void()>> actions_;
  poll_set polls_;
  instant next_turn_ = far_future;
  instant counted_since_{};
  int turns_ = 0;
};

}  // namespace redlatch::sim
