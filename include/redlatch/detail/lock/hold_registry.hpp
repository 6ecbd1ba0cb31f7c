#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <utility>

#include <redlatch/detail/lock/owned_holds.hpp>
#include <redlatch/detail/lock/release_queue.hpp>
#include <redlatch/detail/lock/renewer.hpp>
#include <redlatch/detail/lock/wait_lists.hpp>

namespace redlatch::detail {

/// A socket orders nothing in the C++ memory model. Holds through one client are ordered by its
/// mutex; touching this orders those through different clients. Its value means nothing.
inline std::atomic<unsigned> hand_to_hand{0};

/// Whether two definitions are one lock, in one mode.
inline bool same_lock(const lock_spec& a, const lock_spec& b) noexcept {
  return &a == &b || (a.of->name == b.of->name && a.of->mode == b.of->mode &&
                      std::ranges::equal(a.keys(), b.keys()));
}

/// Who keeps each hold, from its grant to its release. Every call needs the reactor's mutex.
class ledger {
 public:
  using listener = std::function<void(release_result)>;

  ledger(context& engine, notifier& alarms, monitor& watch, rooms& waiting, releases& cleanup)
      : dog{engine, alarms, watch, owners_},
        engine_{engine},
        monitor_{watch},
        rooms_{waiting},
        releases_{cleanup} {}

  /// Starts a hold that has been won. `thread` matters unless a lease keeps it.
  void begin(const hold_ptr& of, clock::time_point asked, keeper by,
             const thread_identity& thread) {
    const auto now = engine_.now();
    hand_to_hand.load(std::memory_order_acquire);
    if (by != keeper::lease) {
      of->thread = thread.id;
      of->thread_life = thread.life.expired() ? immortal_ : thread.life;
    }
    share(of, *of->spec, by);
    dog.begin(of, now);
    monitor_.began(*of->spec, now - asked);
  }

  /// The hold that `thread` may enter again, or null. Throws if it is lost.
  hold_ptr reenter(const lock_spec& spec, keeper by, const thread_identity& thread) {
    const auto* found = spec.of->reentrant && by != keeper::lease ? find(spec, thread) : nullptr;
    if (found == nullptr) {
      return nullptr;
    }
    hold_ptr of = found->of;
    if (!of->term.stands(engine_.now())) {
      engine_.raise(spec.key, {errc::lease_lost, "this thread's hold was lost; unlock it first"});
    }
    share(of, spec, by);
    return of;
  }

  /// Throws if a wait by `thread` could end only by its deadline. A wait that has one is allowed,
  /// unless it is a reader's wait to write.
  void forbid_deadlock(const lock_spec& spec, bool endless, const thread_identity& thread) {
    for (const std::string& key : spec.keys()) {
      const auto* found = owners_.find(key, thread, [&](const owners::claim& each) {
        const kind& held = *each.of->spec->of;
        return same_store(held, *spec.of) && (held.exclusive ? endless : spec.of->exclusive) &&
               each.of->term.stands(engine_.now());
      });
      if (found != nullptr) {
        engine_.raise(key, {errc::would_deadlock,
                            found->of->spec->of->exclusive
                                ? "this thread holds it already; unlock it, or use recursive_mutex"
                                : "this thread is reading; unlock before asking to write"});
      }
    }
  }

  bool held_by(const lock_spec& spec, const thread_identity& thread) {
    return owners_.find(spec.key, thread, [&](const owners::claim& each) {
      return same_lock(*each.of->spec, spec) && each.of->term.stands(engine_.now());
    }) != nullptr;
  }

  /// Takes away one `lock()` of `thread`, and returns its hold, or null if there is none. With
  /// `this_object`, only one that was made through `spec` counts.
  hold_ptr take_lock(const lock_spec& spec, const thread_identity& thread, bool this_object) {
    const auto through = [&](bool exactly) {
      return owners_.find(spec.key, thread, [&](const owners::claim& each) {
        // `via` may be gone, and its address may have passed to another lock.
        return (exactly ? each.via == &spec : each.via != nullptr) &&
               same_lock(*each.of->spec, spec);
      });
    };
    const auto* found = through(true);
    found = found != nullptr || this_object ? found : through(false);
    if (found == nullptr) {
      return nullptr;
    }
    hold_ptr of = found->of;
    owners_.remove(*of, false, found->via);
    --of->locks;
    return of;
  }

  /// Takes away one lease of a hold.
  void take_lease(hold& of) {
    if (of.thread != std::thread::id{}) {
      owners_.remove(of, true);
    }
    --of.leases;
  }

  /// Releases a hold if nobody keeps it any more. Returns the result if that is known now, and
  /// otherwise gives it to the listener later. `min_hold` is only for a hold that was `used`.
  std::optional<release_result> settle(const hold_ptr& of, listener on_done = {},
                                       bool used = true) {
    const auto now = engine_.now();
    const releases::manner how{.keep_until = used ? of->acquired + of->spec->min_hold : now,
                               .expires = of->term.end() + drift(of->term.end() - now)};
    const bool stood = dog.check(*of, now);
    if (of->leases + of->locks > 0) {
      return stood ? release_result::released : release_result::lost;
    }
    hand_to_hand.fetch_add(1, std::memory_order_release);
    if (!stood) {
      // A renewal may have landed unconfirmed, and some nodes may have it still.
      releases_.start(of, {.keep_until = how.keep_until});
      return release_result::lost;
    }
    dog.end(*of, now);
    releases_.start(of, how,
                    [this, held = of.get(), now, done = std::move(on_done)](release_result result,
                                                                            const failure& why) {
                      report(*held, now - held->acquired, result, why);
                      rooms_.released(*held->spec);
                      if (done) {
                        done(result);
                      }
                    });
    return std::nullopt;
  }

  /// Releases whatever threads have left locked.
  void close() {
    while (const hold_ptr of = dog.any()) {
      of->leases = of->locks = 0;
      settle(of);
    }
  }

  watchdog dog;

 private:
  const owners::claim* find(const lock_spec& spec, const thread_identity& thread) {
    return owners_.find(spec.key, thread,
                        [&](const owners::claim& each) { return same_lock(*each.of->spec, spec); });
  }

  void share(const hold_ptr& of, const lock_spec& via, keeper by) {
    ++(by == keeper::thread ? of->locks : of->leases);
    if (by != keeper::lease) {
      owners_.add(of, by == keeper::thread ? &via : nullptr);
    }
  }

  void report(hold& of, clock::duration held, release_result result, const failure& why) {
    if (result == release_result::lost) {
      dog.report_loss(of, held, "the server no longer had it at the release");
    } else if (result == release_result::unconfirmed) {
      monitor::count(*of.spec, &counters::unconfirmed_releases);
      monitor_.report(*of.spec, event_type::release_unconfirmed, held, why.text);
    } else {
      monitor_.report(*of.spec, event_type::released, held);
    }
  }

  context& engine_;
  monitor& monitor_;
  rooms& rooms_;
  releases& releases_;
  owners owners_;
  std::shared_ptr<const void> immortal_ = std::make_shared<char>();
};

}  // namespace redlatch::detail
