#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/lock/vote_check.hpp>

namespace redlatch::detail {

/// Who an acquire is to the servers: its token, which changes whenever some of the nodes have to
/// give it back, or a request of it may still arrive. It also makes the requests that carry the
/// token.
class acquire_identity {
 public:
  acquire_identity(lock_core& core, const spec_ptr& spec) : hold_{new_hold(core.nodes, spec)} {
    if (spec->kind == kind::semaphore && core.nodes.is_redlock()) {
      hold_->permit_number = 1 + static_cast<std::uint32_t>(core.nodes.random() % spec->permits);
    }
  }

  /// What becomes the hold if it wins.
  [[nodiscard]] const hold_ptr& current() const noexcept { return hold_; }

  /// Whether the first request is `SET NX PX`.
  [[nodiscard]] bool uses_set_nx() const noexcept {
    return hold_->spec->traits().uses_set_nx && !hold_->spec->fenced;
  }

  /// The cheapest request that can win.
  store_request first_request(lock_core& core) const {
    return uses_set_nx() ? core.nodes.store().set_nx(*hold_)
                         : core.nodes.store().acquire(*hold_, nullptr);
  }

  /// A request that is safe to repeat. It queues if there is a wait list to notify.
  store_request request(lock_core& core, const wait_list* notify_via, std::int64_t ticket,
                        bool enqueue_only = false) {
    if (notify_via == nullptr || !hold_->spec->uses_queue) {
      return core.nodes.store().acquire(*hold_, nullptr);
    }
    // The length is part of the queue entry, so a token keeps its first choice.
    if (!hold_->may_be_queued()) {
      hold_->grant_ms =
          static_cast<std::uint16_t>(core.waiters.stalls.grant_for(*hold_->spec).count());
    }
    queue_position position = notify_via->position_of(ticket, core.nodes.now());
    position.enqueue_only = enqueue_only;
    return core.nodes.store().acquire(*hold_, &position);
  }

  /// Makes the hold valid from a grant's message alone, if that is enough: one server decides, two
  /// thirds of a grant of the usual length are left, and a renewal can be written now to extend it.
  /// Otherwise the waiter must ask as well. The grant came after `sent_at`.
  bool take_grant(lock_core& core, clock::time_point sent_at) {
    const lock_spec& spec = *hold_->spec;
    const client_options& options = core.nodes.options;
    const auto length = spec.usual_grant();
    const auto now = core.nodes.now();
    const bool one_server_decides =
        !core.nodes.is_redlock() && options.min_replicas == 0 && !spec.fenced;
    const bool can_extend = spec.renewed_for == forever && !core.nodes.health.front().failed;
    const bool fresh = sent_at <= now && sent_at >= now - (length / 3) + options.clock_offset;
    if (!one_server_decides || !can_extend || !fresh || hold_->grant_ms != length.count() ||
        hold_->may_return()) {
      return false;
    }
    hold_->validity.begin(valid_until(sent_at, length, options.clock_offset));
    hold_->short_grant = length < spec.ttl;
    return true;
  }

  /// Takes a request that has won, and says whether a hold may begin. If not, the caller must ask
  /// again, and the token may be a new one.
  bool accept_win(lock_core& core, const quorum_request& asked, clock::time_point valid_until,
                  wait_list* notify_via, std::int64_t ticket) {
    if (core.nodes.is_redlock()) {
      return !votes_.must_repeat(core.nodes, asked, valid_until);
    }
    const bool may_return = hold_->may_return();
    if (may_return) {
      // While the slot migrates, a new queue entry would force the next win to be given back too.
      change_token(core, hold_->entry_left ? nullptr : notify_via, ticket);
    }
    return !may_return;
  }

  /// Gives back whatever the token got, and draws another, for `permit_number` unless that is 0.
  /// With a wait list, the new token takes its place in the queues first and the release hands over
  /// to nobody. Otherwise rivals would pass their partial grants round without end.
  void change_token(lock_core& core, wait_list* notify_via = nullptr, std::int64_t ticket = 0,
                    std::uint32_t permit_number = 0) {
    const hold_ptr old = std::exchange(hold_, new_hold(core.nodes, hold_->spec));
    votes_ = {};
    hold_->permit_number = permit_number != 0 ? permit_number : old->permit_number;
    const bool keep_place = notify_via != nullptr && old->may_be_queued();
    if (keep_place) {
      core.releaser.send_token(hold_, {.request = request(core, notify_via, ticket, true),
                                       .deadline = core.nodes.io_deadline()});
      // With the new entry there, no poll can see whether the server had lost the whole queue.
      notify_via->rejoin_due = notify_via->rejoin_due || (ticket != 0 && !core.nodes.is_redlock());
    }
    core.releaser.discard(old, {.hand_over = !keep_place});
  }

 private:
  hold_ptr hold_;
  vote_check votes_;
};

}  // namespace redlatch::detail
