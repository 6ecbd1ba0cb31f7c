#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/detail/quorum/node_group.hpp>
#include <redlatch/detail/store/queue.hpp>
#include <redlatch/detail/util/backoff.hpp>

namespace redlatch::detail {

/// What a room needs of a waiter. None of these calls leaves the room before it returns, except
/// `granted`.
class waiter {
 public:
  waiter() = default;
  waiter(const waiter&) = delete;
  waiter& operator=(const waiter&) = delete;
  virtual ~waiter() = default;

  /// Asks the server, or does so again if it is asking now.
  virtual void look() = 0;
  /// The lock was handed to this waiter at some time after `stamp`.
  virtual void granted(clock::time_point stamp) = 0;
  /// The room's outage has begun.
  virtual void outage_began() = 0;
  [[nodiscard]] virtual bool has_token(std::string_view token) const = 0;
  /// When its open request left, or `never`.
  [[nodiscard]] virtual clock::time_point asking_since() const = 0;
};

/// This client's waiters for one lock. Each has its own place in the server's queue, but only the
/// first goes on asking: that keeps all of their places, and notices what no message announces.
struct room {
  struct trouble {
    clock::time_point since;
    failure why;
  };

  std::string channel;
  std::list<waiter*> line{};
  node_set subscribed = 0;
  bool sharded_channel = false;
  std::optional<trouble> outage{};
  clock::time_point last_busy{};
  backoff pauses{};
  std::int64_t place = 0;
  timer next_look{};
};

/// Keeps the rooms and their subscriptions, and says when each looks at its lock.
class rooms {
 public:
  explicit rooms(context& engine) : engine_{engine} {}

  /// A lock's room, which exists while there are waiters and for a moment after.
  room* find(const lock_spec& spec) {
    return rooms_.empty() ? nullptr : find(engine_.make.channel(spec));
  }

  room& open(const lock_spec& spec) {
    std::string channel = engine_.make.channel(spec);
    const auto [found, added] = rooms_.try_emplace(channel);
    room& opened = found->second;
    if (added) {
      opened.channel = std::move(channel);
      opened.last_busy = engine_.now();
      if (engine_.options.scripting) {
        for (const auto& each : engine_.loop.nodes()) {
          each->subscribe(opened.channel, engine_.make.slot(opened.channel));
        }
        engine_.loop.touch();
      }
      look_at(opened, opened.last_busy + kinds::look_period);
    }
    return opened;
  }

  /// What the server needs in order to tell this room of a grant.
  [[nodiscard]] static std::string record(const room& of, clock::time_point stamp) {
    const std::string_view verb = of.sharded_channel ? " SPUBLISH " : " PUBLISH ";
    return kinds::join_text({std::to_string(stamp.time_since_epoch().count()),
                             of.subscribed != 0 ? verb : " NONE ", of.channel});
  }

  /// The first waiter has left. If it learnt something by asking, there may be more to learn.
  void next_is_first(room& of, bool look_now) {
    of.pauses.reset();
    if (!of.line.empty() && (look_now || !listening(of))) {
      of.line.front()->look();
    }
  }

  /// A waiter found the lock busy, with `time_left` ms to go and `place` waiters ahead.
  void still_busy(room& of, const waiter& who, const lock_spec& spec, std::int64_t time_left,
                  std::int64_t place) {
    const auto now = engine_.now();
    of.last_busy = now;
    if (of.line.front() != &who) {
      return;
    }
    if (std::exchange(of.place, place) != place) {
      of.pauses.reset();
    }
    const std::uint64_t random = engine_.random.draw();
    clock::duration pause = jitter(kinds::look_period, random);
    if (!listening(of)) {
      const auto polled = of.pauses.next(spec.retry.min_delay, spec.retry.max_delay, random);
      pause = engine_.make.queues(spec) ? std::min(pause, polled) : polled;
    }
    if (time_left >= 0 && time_left < max_ttl.count()) {
      pause = std::min<clock::duration>(pause, std::chrono::milliseconds{time_left + 2});
    }
    look_at(of, now + pause);
  }

  /// A waiter's request failed. The first goes on trying for all.
  void failed(room& of, clock::time_point sent, failure why) {
    const auto now = engine_.now();
    of.last_busy = now;
    if (of.outage) {
      of.outage->why = std::move(why);
    } else {
      of.outage = {sent, std::move(why)};
      of.pauses.reset();
      for (waiter* each : of.line) {
        each->outage_began();
      }
    }
    const auto pause = of.pauses.next(std::chrono::milliseconds{10}, std::chrono::milliseconds{200},
                                      engine_.random.draw());
    look_at(of, std::min(of.next_look.due(), now + pause));
  }

  /// The server has answered `who`. After an outage, or if it had `forgotten` that waiter, it has
  /// probably forgotten the others too.
  void answered(room& of, const waiter& who, const lock_spec& spec, bool forgotten) const {
    if ((std::exchange(of.outage, std::nullopt) || forgotten) && engine_.make.queues(spec)) {
      for (waiter* each : of.line) {
        if (each != &who) {
          each->look();
        }
      }
    }
  }

  /// This client has released a lock, which its own waiters need no message to hear of.
  void released(const lock_spec& spec) {
    room* const found = find(spec);
    if (found != nullptr && !found->line.empty() && !listening(*found)) {
      found->pauses.reset();
      // With no queue, the pause is the other processes' only chance.
      const auto pause = engine_.make.queues(spec) ? clock::duration{} : spec.retry.min_delay;
      look_at(*found, std::min(found->next_look.due(), engine_.now() + pause));
    }
  }

  void hear(std::size_t node, const notice& news) {
    room* const found = find(news.subject);
    if (found == nullptr) {
      return;
    }
    if (news.type == notice_type::unsubscribed) {
      found->subscribed &= ~only(node);
    } else if (news.type != notice_type::message) {
      found->subscribed |= only(node);
      found->sharded_channel = news.type == notice_type::ssubscribed;
    } else if (deliver_grant(*found, news.text)) {
      return;
    }
    // Whatever was announced while the subscription was down has been missed.
    if (!found->line.empty()) {
      found->line.front()->look();
    }
  }

 private:
  // Contention comes in runs, so a subscription is worth keeping for a moment.
  static constexpr std::chrono::milliseconds linger{500};

  room* find(const std::string& channel) {
    const auto found = rooms_.find(channel);
    return found == rooms_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] bool listening(const room& of) const noexcept {
    return tally{.nodes = engine_.size(),
                 .yes = static_cast<std::size_t>(std::popcount(of.subscribed))}
        .heard();
  }

  // A grant is announced as `<stamp> <token>`.
  static bool deliver_grant(const room& of, std::string_view text) {
    const std::size_t space = text.find(' ');
    const auto stamp = parse_integer(text.substr(0, space));
    if (!stamp || space == std::string_view::npos) {
      return false;
    }
    for (waiter* each : of.line) {
      if (each->has_token(text.substr(space + 1))) {
        each->granted(clock::time_point{clock::duration{*stamp}});
        return true;
      }
    }
    return false;
  }

  void look_at(room& of, clock::time_point when) {
    engine_.loop.set(of.next_look, when, [this, &of] { tick(of); });
  }

  void tick(room& of) {
    const auto now = engine_.now();
    if (of.line.empty() && now >= of.last_busy + linger) {
      close(of);
      return;
    }
    look_at(of, of.line.empty() ? of.last_busy + linger : now + kinds::look_period);
    if (!of.line.empty() && of.line.front()->asking_since() == never) {
      of.line.front()->look();
    }
  }

  void close(const room& of) {
    if (engine_.options.scripting) {
      for (const auto& each : engine_.loop.nodes()) {
        each->unsubscribe(of.channel);
      }
    }
    rooms_.erase(rooms_.find(of.channel));
  }

  context& engine_;
  std::map<std::string, room> rooms_;
};

}  // namespace redlatch::detail
