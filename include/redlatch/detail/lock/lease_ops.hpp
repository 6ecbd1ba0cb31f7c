#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <redlatch/detail/lock/fence_op.hpp>
#include <redlatch/detail/lock/lock_core.hpp>

// The operations that ask about a hold that has been won, or end it. `lease` has their contracts.

namespace redlatch::detail {

/// Lets the renewer act on what the nodes said of a hold, and gives the outcome for the user.
inline hold_status apply_status(lock_core& core, hold& hold, hold_status status) {
  if (!core.renewer.apply(hold, status)) {
    return {};
  }
  if (status.error) {
    status.error = core.nodes.about_lock(hold.spec->key, *status.error);
  }
  return status;
}

/// `extend`, or `verify` if `ttl` is zero.
inline void start_extend(lock_core& core, const hold_ptr& hold, std::chrono::milliseconds ttl,
                         completion<bool> on_done) {
  if (!core.renewer.check(*hold, core.nodes.now())) {
    on_done({});
    return;
  }
  core.nodes.longest_ttl = std::max<clock::duration>(core.nodes.longest_ttl, ttl);
  hold->extended = hold->extended || ttl > hold->spec->ttl;
  auto on_status = [&core, done = std::move(on_done)](const hold_ptr& asked,
                                                      const hold_status& status) {
    done(apply_status(core, *asked, status));
  };
  std::make_shared<renew_op>(core.nodes, core.releaser, ttl, std::move(on_status))->start({hold});
}

inline void start_fence(lock_core& core, const hold_ptr& hold, completion<std::uint64_t> on_done) {
  const lock_spec& spec = *hold->spec;
  if (!spec.traits().exclusive || !core.nodes.options.scripting) {
    core.nodes.raise(spec.key,
                     {errc::unsupported, core.nodes.options.scripting
                                             ? "only exclusive holds have fences"
                                             : "a fence needs scripts, but scripting is false"});
  }
  if (hold->fence != 0) {
    on_done({hold->fence});
    return;
  }
  auto on_status = [&core, hold, done = std::move(on_done)](hold_status said) {
    const hold_status status = apply_status(core, *hold, std::move(said));
    const failure lost{errc::lease_lost, "the hold ended before it had a fence"};
    done(status.value ? outcome<std::uint64_t>{hold->fence}
                      : outcome<std::uint64_t>{
                            .error = status.error ? *status.error
                                                  : core.nodes.about_lock(hold->spec->key, lost)});
  };
  if (hold->validity.stands(core.nodes.now())) {
    fence_op::start(core.nodes, hold, 0, std::move(on_status));
  } else {
    on_status({});
  }
}

/// Gives up one lease of a hold. It runs in the background from `awaited_until`, or at once if
/// there is no completion.
inline void start_release(lock_core& core, const hold_ptr& hold,
                          completion<release_result> on_done = {},
                          clock::time_point awaited_until = never) {
  core.holds.drop_lease_ref(*hold);
  core.holds.release_if_unreferenced(hold, std::move(on_done), awaited_until);
}

/// Undoes one `lock()` of `who`. If the lock object is being `destroyed`, only one that was made
/// through it counts, and it is a misuse that there is one. Returns the hold, or null for none.
inline hold_ptr start_unlock(lock_core& core, const lock_spec& spec, const owner& who,
                             bool destroyed, completion<release_result> on_done,
                             clock::time_point awaited_until = never) {
  hold_ptr hold = core.holds.drop_lock_ref(spec, who, destroyed);
  if (destroyed && hold) {
    core.metrics.misuse(spec, "the lock object was destroyed while locked");
  } else if (!destroyed && !hold) {
    core.metrics.misuse(spec, "unlock by a thread that does not hold it");
  }
  if (hold) {
    core.holds.release_if_unreferenced(hold, std::move(on_done), awaited_until);
  } else if (on_done) {
    on_done({release_result::lost});
  }
  return hold;
}

/// Gives up a lease that was never used: with no `min_hold`, and waiting only for a moment.
inline void start_roll_back(lock_core& core, const hold_ptr& hold, completion<nothing> on_done) {
  const auto until = core.releaser.end_of_brief_wait();
  const auto listener =
      core.releaser.with_timeout(until, [done = std::move(on_done)] { done({}); });
  hold->min_hold_applies = hold->reentered;
  start_release(
      core, hold, [listener](const outcome<release_result>& result) { listener(result.value, {}); },
      until);
}

/// Gives the token. After an error the lease still has the hold.
inline void start_detach(lock_core& core, const hold_ptr& hold, completion<std::string> on_done) {
  auto detach = [&core, hold, done = std::move(on_done)](const hold_status& status) {
    const lock_spec& spec = *hold->spec;
    // This comes after the extension, during which the hold's thread may have entered it again.
    if (spec.traits().stored_as != storage::string_key || spec.all_keys ||
        hold->leases + hold->locks > 1) {
      const failure why{errc::unsupported, "only the sole hold of one mutex can be detached"};
      done({.error = core.nodes.about_lock(spec.key, why)});
      return;
    }
    const auto now = core.nodes.now();
    if (status.error || !core.renewer.check(*hold, now)) {
      const failure lost{errc::lease_lost, "the hold ended before it was detached"};
      done({.error = status.error ? *status.error : core.nodes.about_lock(spec.key, lost)});
      return;
    }
    core.holds.drop_lease_ref(*hold);
    core.renewer.end(*hold, now);
    hold->enter(hold_phase::retired);
    // Some nodes may still have it as a waiter, and the adopter cannot name that entry.
    if (hold->may_be_queued()) {
      quorum_request::start(core.nodes, {.request = core.nodes.scripts().leave_queue(*hold),
                                         .deadline = core.nodes.io_deadline()});
    }
    done({core.nodes.store().token(*hold)});
  };
  if (hold->short_grant) {
    start_extend(core, hold, hold->spec->ttl, std::move(detach));
  } else {
    detach({});
  }
}

}  // namespace redlatch::detail
