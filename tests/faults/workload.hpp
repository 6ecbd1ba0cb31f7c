#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/redlatch.hpp>

#include "faults/dice.hpp"
#include "faults/journal.hpp"
#include "faults/plan.hpp"

namespace redlatch::faults {

/// Hands out stop tokens that fire at the next `cancel`.
class canceller {
 public:
  std::stop_token token() {
    const std::scoped_lock guard{mutex_};
    return source_.get_token();
  }

  void cancel() {
    std::unique_lock guard{mutex_};
    // NOLINTNEXTLINE(misc-const-correctness): with libc++, `request_stop` is not const
    std::stop_source old = std::exchange(source_, {});
    guard.unlock();
    old.request_stop();
  }

 private:
  std::mutex mutex_;
  std::stop_source source_;
};

inline bool is_explained(const error& failure) {
  return failure.code() == errc::unavailable || failure.code() == errc::lease_lost;
}

/// Runs `action`. False if it throws an error that a fault explains; any other propagates.
template <class Action>
bool succeeds(Action action) {
  try {
    action();
    return true;
  } catch (const error& failure) {
    if (!is_explained(failure)) {
      throw;
    }
    return false;
  }
}

/// What the threads of a worker share.
struct workshop {
  const setup& on;
  journal& book;
  client locks;
  canceller waits{};
};

/// One thread's use of the library. An error that no fault explains is left to propagate.
class workload {
 public:
  workload(workshop& shop, taker identity, std::uint64_t seed)
      : shop_{shop}, me_{identity}, luck_{seed, identity.thread} {}

  /// Takes locks at random while the faults last, and then each kind once.
  void run() {
    const std::size_t own = thread_groups.at(me_.thread);
    const std::vector<hold_kind> kinds = kinds_for(shop_.on);
    while (storming()) {
      const hold_kind kind = luck_.pick(kinds);
      if (own >= quick_groups) {
        attempt(kind, own, false);
      } else if (luck_.one_in(16)) {
        // A lock that is wrongly free shows only if somebody tries it just then.
        attempt(kind, luck_.one_in(2) ? slow_group : lasting_group, true);
      } else {
        attempt(kind, luck_.below(quick_groups), false);
      }
      rest();
    }
    for (const hold_kind kind : kinds) {
      while (!attempt(kind, own, false)) {
        rest();
      }
    }
  }

 private:
  [[nodiscard]] bool storming() const { return shop_.book.stage() == phase::storm; }
  [[nodiscard]] bool has_fence() const { return shop_.on.scripting && is_exclusive(me_.kind); }
  [[nodiscard]] name_set bit(role use) const { return just(name_index(group_, use)); }
  [[nodiscard]] const lock_name& name(role use) const { return names_[name_index(group_, use)]; }

  // Like any sound application, it backs off from servers that do not answer. On an overloaded
  // machine it would otherwise keep them from ever catching up.
  void rest() {
    const auto longest = storming() ? 500ms : 4000ms;
    backoff_ = troubled_ ? std::clamp(2 * backoff_, 20ms, longest) : backoff_ / 4;
    troubled_ = false;
    std::this_thread::sleep_for(luck_.between(0us, backoff_ + 500us));
  }

  // Returns whether it had a valid hold.
  bool attempt(hold_kind kind, std::size_t group, bool probe) {
    me_.kind = kind;
    group_ = group;
    options_ = {.ttl = name(role::first).ttl,
                .auto_renew = !luck_.one_in(8),
                .fenced = has_fence() && luck_.one_in(3)};
    const std::chrono::microseconds ttl = options_.ttl;
    const std::chrono::microseconds longest_wait = luck_.one_in(8) ? 3ms : 2 * ttl;
    patience_ = probe || luck_.one_in(8) ? 0us : luck_.between(1us, longest_wait);
    if (patience_ > 0us && luck_.one_in(storming() ? 8 : 2)) {
      patience_ = 30s;  // Long enough to show a waiter that is never woken.
    }
    stop_ = luck_.one_in(8) ? shop_.waits.token() : std::stop_token{};
    const bool brief = probe || group < quick_groups;
    length_ = brief && !luck_.one_in(4) ? 0us : luck_.between(0us, brief ? 1ms : 3 * ttl / 2);
    asked_ = clock::now();
    was_valid_ = false;
    waiting_ = true;
    tolerate([&] { take(); });
    end_wait();
    return was_valid_;
  }

  void end_wait() {
    const instant now = clock::now();
    if (std::exchange(waiting_, false) && now - asked_ > 1s) {
      shop_.book.add_wait({me_, names_waited_behind(), asked_, now});
    }
  }

  // A `multi_mutex` may keep one name while it waits for another, which no record shows.
  [[nodiscard]] name_set names_waited_behind() const {
    switch (me_.kind) {
      case hold_kind::redisson:
        return bit(role::redisson);
      case hold_kind::writer:
      case hold_kind::reader:
        return bit(role::shared);
      case hold_kind::semaphore:
        return bit(role::semaphore);
      default:
        return bit(role::first) | bit(role::second) | bit(role::stripe_0) | bit(role::stripe_1);
    }
  }

  template <class Action>
  void tolerate(Action action) {
    troubled_ = !succeeds(action) || troubled_;
  }

  void take() {
    const client& locks = shop_.locks;
    const role either = luck_.one_in(2) ? role::first : role::second;
    switch (me_.kind) {
      case hold_kind::mutex:
        use(mutex{locks, name(either).key, options_}, bit(either));
        break;
      case hold_kind::recursive:
        use_twice(recursive_mutex{locks, name(either).key, options_}, bit(either));
        break;
      case hold_kind::fair:
        use(fair_mutex{locks, name(either).key, options_}, bit(either));
        break;
      case hold_kind::multi: {
        const role other = either == role::first && luck_.one_in(2) ? role::second : role::stripe_0;
        use(multi_mutex{locks, {name(either).key, name(other).key}, options_},
            bit(either) | bit(other));
        break;
      }
      case hold_kind::striped:
        use_stripe(striped_mutex{locks, group_prefix(group_) + "striped", 2, options_});
        break;
      case hold_kind::redisson:
        use_twice(redisson_mutex{locks, name(role::redisson).key, options_}, bit(role::redisson));
        break;
      case hold_kind::writer:
      case hold_kind::reader:
        use_shared(shared_mutex{locks, name(role::shared).key, options_});
        break;
      case hold_kind::semaphore:
        use(semaphore{locks, name(role::semaphore).key, name(role::semaphore).permits, options_},
            bit(role::semaphore));
        break;
    }
  }

  template <class Lock>
  void use(Lock&& lock, name_set names) {
    if (const auto held = std::forward<Lock>(lock).try_acquire_for(patience_, stop_)) {
      keep(*held, names);
    }
  }

  // The inner unlock must leave the hold standing.
  void use_twice(lockable&& lock, name_set names) {  // NOLINT(*-param-not-moved): a temporary
    if (const auto held = lock.try_acquire_for(patience_, stop_)) {
      lock.lock();
      lock.unlock();
      keep(*held, names);
    }
  }

  void use_stripe(striped_mutex stripes) {
    const auto names = [&](std::size_t index) { return bit(role::stripe_0) << index; };
    if (patience_ > 0us) {
      const std::string key = std::to_string(luck_.draw());
      use(stripes.for_key(key), names(stripes.index_of(key)));
    } else if (const auto any = stripes.try_acquire_any()) {
      keep(any->lease, names(any->index));
    }
  }

  void use_shared(shared_mutex lock) {
    const bool writing = me_.kind == hold_kind::writer;
    auto held = writing ? lock.try_acquire_for(patience_, stop_)
                        : lock.try_acquire_shared_for(patience_, stop_);
    if (!held) {
      return;
    }
    const instant ended = keep(*held, bit(role::shared));
    if (writing && luck_.one_in(2)) {
      me_.kind = hold_kind::reader;
      // The read hold counts from the end of the write hold: no writer may come in between.
      keep(lock.downgrade(std::move(*held)), bit(role::shared), ended);
    }
  }

  // Works under a lease, and returns when it stopped doing so.
  instant keep(const lease& held, name_set names, instant since = clock::now()) {
    end_wait();
    witness seen{shop_.book, me_, names, asked_, held, since};
    if (!options_.auto_renew) {
      seen.note_fixed();
    }
    if (seen.record().lost) {
      return seen.record().ended;
    }
    was_valid_ = true;
    if (has_fence() && (options_.fenced || luck_.one_in(4))) {
      tolerate([&] { seen.begin_update(held); });
    }
    const std::stop_token alarm = luck_.one_in(2) ? held.stop_token() : std::stop_token{};
    const instant until = clock::now() + length_;
    while (storming() && clock::now() < until && seen.look(held)) {
      std::this_thread::sleep_for(std::min<clock::duration>(until - clock::now(), 15ms));
      if (alarm.stop_requested()) {
        seen.note_loss();
      } else if (luck_.one_in(30)) {
        confirm(held, seen);
      }
    }
    if (!seen.look(held)) {
      confirm(held, seen);
    }
    seen.commit_update();
    seen.finish();
    return seen.record().ended;
  }

  void confirm(const lease& held, witness& seen) {
    tolerate([&] {
      if (!(luck_.one_in(2) ? held.extend(options_.ttl) : held.verify())) {
        seen.note_loss();
      }
    });
    seen.look(held);
  }

  workshop& shop_;
  taker me_;
  dice luck_;
  std::vector<lock_name> names_ = names_for(shop_.on);
  bool troubled_ = false;
  std::chrono::milliseconds backoff_{};

  // Of the present attempt.
  std::size_t group_ = 0;
  lock_options options_;
  std::chrono::microseconds patience_{};
  std::chrono::microseconds length_{};
  std::stop_token stop_;
  instant asked_;
  bool waiting_ = false;
  bool was_valid_ = false;
};

}  // namespace redlatch::faults
