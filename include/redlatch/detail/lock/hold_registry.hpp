#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <redlatch/detail/lock/owned_holds.hpp>
#include <redlatch/detail/lock/release_queue.hpp>
#include <redlatch/detail/lock/renewer.hpp>
#include <redlatch/detail/lock/wait_lists.hpp>

namespace redlatch::detail {

/// Counts who keeps each hold, from when it is won until its release.
class hold_registry {
 public:
  hold_registry(node_group& nodes, metrics& counts, wait_lists& waiters, release_queue& releaser,
                renewer& renewing, owned_holds& owned)
      : nodes_{nodes},
        metrics_{counts},
        waiters_{waiters},
        releaser_{releaser},
        renewer_{renewing},
        owned_{owned} {}

  /// Starts a hold that has been won, by a call that began at `asked_at`.
  void begin(const hold_ptr& hold, clock::time_point asked_at, owner_kind by, owner who = {}) {
    const auto now = nodes_.now();
    if (is_owned(by)) {
      hold->owner = std::move(who);
    }
    hold->min_hold_applies = true;
    hold->wait_for_release = hold->spec->wait_for_release && by != owner_kind::async_lease;
    add_ref(hold, *hold->spec, by);
    renewer_.begin(hold, now);
    metrics_.began(*hold, now - asked_at);
  }

  /// The hold that `who` has entered again, or an error if that is lost. Otherwise neither.
  outcome<hold_ptr> reenter(const lock_spec& spec, owner_kind by, const owner& who) {
    // A read lease of its own would queue behind a writer who waits for this thread.
    const bool read_lease = by == owner_kind::lease && spec.kind == kind::reader;
    const auto* found = spec.reentrant && (is_owned(by) || read_lease) ? find(spec, who) : nullptr;
    if (found == nullptr || (read_lease && !can_serve(*found->hold, spec))) {
      return {};
    }
    hold_ptr hold = found->hold;
    if (!hold->validity.stands(nodes_.now())) {
      return {.error = nodes_.about_lock(
                  spec.key, {errc::lease_lost, "this thread's hold was lost; unlock it first"})};
    }
    hold->reentered = true;
    add_ref(hold, spec, by);
    return {std::move(hold)};
  }

  /// An error if a wait by `who` could end only by its deadline. A wait that has one is allowed,
  /// unless it is a reader's wait to write.
  std::optional<failure> find_deadlock(const lock_spec& spec, bool endless, const owner& who) {
    for (const std::string& key : spec.keys()) {
      const auto* found = owned_.find(key, who, [&](const owned_holds::entry& each) {
        const lock_spec& held = *each.hold->spec;
        return same_storage(held, spec) &&
               (held.traits().exclusive ? endless : spec.traits().exclusive) &&
               each.hold->validity.stands(nodes_.now());
      });
      if (found != nullptr) {
        return nodes_.about_lock(
            key, {errc::would_deadlock,
                  found->hold->spec->traits().exclusive
                      ? "this thread holds it already; unlock it, or use recursive_mutex"
                      : "this thread is reading; unlock before asking to write"});
      }
    }
    return std::nullopt;
  }

  bool held_by(const lock_spec& spec, const owner& who) {
    return owned_.find(spec.key, who, [&](const owned_holds::entry& each) {
      return same_lock(*each.hold->spec, spec) && each.hold->validity.stands(nodes_.now());
    }) != nullptr;
  }

  /// Takes away one `lock()` of `who`, and returns its hold, or null if there is none. With
  /// `this_object`, only one that was made through `spec` counts.
  hold_ptr drop_lock_ref(const lock_spec& spec, const owner& who, bool this_object) {
    const auto through = [&](bool exactly) {
      const auto fits = [&](const owned_holds::entry& each) {
        return exactly ? each.lock_object == spec.id
                       : each.lock_object != 0 && same_lock(*each.hold->spec, spec);
      };
      // A thread can have a lost hold and a new one, unless the lock is reentrant. The new one
      // goes.
      const auto* newest = owned_.find(spec.key, who, [&](const owned_holds::entry& each) {
        return fits(each) && (spec.reentrant || each.hold->validity.stands(nodes_.now()));
      });
      return newest != nullptr ? newest : owned_.find(spec.key, who, fits);
    };
    const auto* found = through(true);
    if (found == nullptr && !this_object) {
      found = through(false);
    }
    if (found == nullptr) {
      return nullptr;
    }
    hold_ptr hold = found->hold;
    owned_.remove(*hold, found->lock_object);
    --hold->locks;
    return hold;
  }

  /// For a lease that the thread `who` gives up. It reports if two threads have been in its hold.
  void report_if_moved(const hold& hold, const owner& who) {
    if (hold.reentered && hold.spec->traits().exclusive && who.id() != hold.owner.id()) {
      metrics_.misuse(
          hold,
          "a lease moved to another thread while its own thread entered the lock again; "
          "set reentrant = false, or use mutex");
    }
  }

  /// Takes away one lease of a hold.
  void drop_lease_ref(hold& hold) {
    owned_.remove(hold, 0);
    --hold.leases;
  }

  /// Releases a hold if nobody keeps it any more. It runs in the background from `awaited_until`,
  /// or at once if there is no completion.
  void release_if_unreferenced(const hold_ptr& hold, completion<release_result> on_done = {},
                               clock::time_point awaited_until = never) {
    const auto now = nodes_.now();
    const bool stood = renewer_.check(*hold, now);
    if (hold->referenced() || !stood) {
      // A renewal of a lost hold may have landed unconfirmed, and some nodes may have it still.
      if (!hold->referenced() && !hold->retired()) {
        releaser_.start(hold, {.awaited_until = not_awaited});
      }
      if (on_done) {
        on_done({stood ? release_result::released : release_result::lost});
      }
      return;
    }
    renewer_.end(*hold, now);
    const release_options options{.awaited_until = on_done ? awaited_until : not_awaited};
    releaser_.start(hold, options,
                    [this, released = hold.get(), now, done = std::move(on_done)](
                        release_result result, const failure& why) {
                      report_release(*released, now - released->acquired, result, why);
                      if (done) {
                        done({result});
                      }
                    });
  }

  /// Counts and reports the result of a release, and tells this client's own waiters.
  void report_release(hold& hold, clock::duration held_for, release_result result,
                      const failure& why = {}) {
    if (result == release_result::lost) {
      renewer_.report_loss(hold, held_for, "the server no longer had it at the release");
    } else if (result == release_result::unconfirmed) {
      metrics::count(*hold.spec, &counters::unconfirmed_releases);
      metrics_.report(hold, event_type::release_unconfirmed, held_for, why.text);
    } else {
      metrics_.report(hold, event_type::released, held_for);
    }
    waiters_.on_own_release(*hold.spec);
  }

  /// Releases whatever threads have left locked. For when no lease or lock object is left.
  void release_all() {
    while (const hold_ptr hold = renewer_.any()) {
      hold->leases = hold->locks = 0;
      release_if_unreferenced(hold);
    }
  }

 private:
  // Whether a lease of `wanted` would last on this hold for as long as on one of its own.
  [[nodiscard]] bool can_serve(hold& hold, const lock_spec& wanted) const {
    const lock_spec& held = *hold.spec;
    return held.renewed_for == forever && wanted.renewed_for == forever &&
           held.min_hold >= wanted.min_hold && hold.validity.stands(nodes_.now());
  }

  static bool is_owned(owner_kind by) noexcept {
    return by == owner_kind::scope || by == owner_kind::thread;
  }

  const owned_holds::entry* find(const lock_spec& spec, const owner& who) {
    return owned_.find(spec.key, who, [&](const owned_holds::entry& each) {
      return same_lock(*each.hold->spec, spec);
    });
  }

  void add_ref(const hold_ptr& hold, const lock_spec& lock_object, owner_kind by) {
    ++(by == owner_kind::thread ? hold->locks : hold->leases);
    if (is_owned(by)) {
      owned_.add(hold, by == owner_kind::thread ? lock_object.id : 0);
    }
  }

  node_group& nodes_;
  metrics& metrics_;
  wait_lists& waiters_;
  release_queue& releaser_;
  renewer& renewer_;
  owned_holds& owned_;
};

}  // namespace redlatch::detail
