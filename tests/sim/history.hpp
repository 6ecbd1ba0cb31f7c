#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sim/world.hpp"

// What the workers have asked and been told. The checkers judge it.

namespace redlatch::sim {

/// One life of a process. When it is killed, a new one takes its number.
struct process_record {
  std::size_t number = 0;
  drifting_clock clock{};
  bool dead = false;
  instant paused_until = incidents::long_ago;
  duration paused_in_all{};

  [[nodiscard]] std::string name() const { return "p" + std::to_string(number); }
};

/// A call of the engine.
struct call_record {
  const process_record* by = nullptr;
  std::string_view verb{};
  const lock_plan* lock = nullptr;
  /// It must end within this time, not counting pauses.
  duration limit{};
  /// Only for an acquire. Zero is one try.
  duration patience{};
  std::uint64_t number = 0;
  instant began{};
  duration paused_before{};
  bool cancelled = false;

  [[nodiscard]] bool is_acquire() const { return verb == "acquire"; }

  [[nodiscard]] bool still_waits(instant now) const {
    return is_acquire() && !cancelled && !by->dead &&
           by->clock.read(now) - by->clock.read(began) < patience;
  }

  [[nodiscard]] std::string name() const {
    return by->name() + " call " + std::to_string(number) + " (" + std::string{verb} + ' ' +
           describe(*lock) + ')';
  }
};

struct hold_record {
  /// The call that gave it.
  call_record call;
  std::string token;
  /// When its end last moved forward.
  instant confirmed{};
  /// Its end, as the engine last gave it.
  instant valid_until{};
  /// The servers have a right to keep its token until then.
  instant may_stay_until = far_future;
  /// It has been released or detached.
  bool given_up = false;
  /// Its holder has asked for the stop token, and that has fired.
  bool listening = false;
  bool told = false;
  bool loss_judged = false;
  /// Over Redlock: when a rival was last seen on a node that lacks it, which prevents its repair.
  instant rival_seen = incidents::long_ago;
  std::uint64_t fence = 0;

  [[nodiscard]] const lock_plan& lock() const { return *call.lock; }
  [[nodiscard]] std::string name() const { return "the hold " + token + " of " + call.name(); }
};

using record_ptr = std::shared_ptr<hold_record>;
using call_position = std::list<call_record>::iterator;

/// What is known of one name.
struct name_record {
  /// Until then `force_unlock` may have taken it from a holder.
  instant forced = incidents::long_ago;
  /// When it was last seen held.
  instant last_busy{};
  /// Until then its key may have expired, rather than been released.
  instant last_expiry = incidents::long_ago;
  /// Its locks are of kinds or sizes that refuse each other.
  bool mixed = false;
  bool in_multi_mutex = false;
};

/// Whether two locks on one name wait for each other, rather than refuse each other.
inline bool same_family(const lock_plan& a, const lock_plan& b) {
  const auto family = [](kind which) {
    // The kinds up to `multi_mutex` share a string key.
    return which == kind::writer ? kind::reader : std::max(which, kind::multi_mutex);
  };
  return family(a.kind) == family(b.kind) && a.permits == b.permits;
}

struct history {
  /// A token starts with its index among these, so that the checker can tell where it came from.
  struct token_origin {
    /// Who drew it, or adopted it last.
    const process_record* by;
    instant drawn;
    /// The process that detached it, and when.
    std::size_t detached_by = 0;
    instant detached = incidents::long_ago;
  };

  explicit history(const plan& mix) {
    for (const lock_plan& each : mix.locks) {
      for (const std::string& name : each.names) {
        name_record& known = names[name];
        known.in_multi_mutex = known.in_multi_mutex || each.kind == kind::multi_mutex;
        known.mixed = known.mixed || std::ranges::any_of(mix.locks, [&](const lock_plan& other) {
                        return other.has(name) && !same_family(each, other);
                      });
      }
    }
  }

  [[nodiscard]] token_origin& origin_of(std::string_view token) {
    return tokens.at(std::stoul(std::string{token.substr(0, 8)}, nullptr, 16));
  }

  /// The last time at which any of a lock's names was taken by force.
  [[nodiscard]] instant forced(const lock_plan& lock) const {
    instant last = incidents::long_ago;
    for (const std::string& name : lock.names) {
      last = std::max(last, names.at(name).forced);
    }
    return last;
  }

  std::vector<token_origin> tokens;
  std::list<call_record> open_calls;
  /// Those that are valid, or whose token may still be on a server.
  std::vector<record_ptr> holds;
  std::map<std::string, name_record> names;
  std::uint64_t calls_begun = 0;
  std::uint64_t holds_begun = 0;
};

}  // namespace redlatch::sim
